#!/bin/sh
# Writes what compose.yaml needs: .env, and in tls/ the broker's certificate. Safe to repeat: it keeps what .env has.
# To answer a question beforehand, set its variable.
set -eu
cd "$(dirname "$0")"
umask 077
touch .env
chmod 600 .env

fail() { echo "setup.sh: $1" >&2; exit 1; }
saved() { sed -n "s/^$1='\{0,1\}\([^']*\).*/\1/p" .env | tail -n 1; }
save() { [ -n "$(saved "$1")" ] || printf "%s='%s'\n" "$1" "$2" >> .env; }

# ask NAME QUESTION PATTERN leaves the value in $answer.
ask() {
    answer=$(saved "$1")
    [ -n "$answer" ] || answer=$(printenv "$1") || { printf '%s: ' "$2"; read -r answer || true; }
    case $answer in *\'*) fail "$1 cannot hold a single quote" ;; esac
    printf '%s\n' "$answer" | grep -Eqx "$3" || fail "$1 needs another answer. $2"
    save "$1" "$answer"
}

command -v openssl > /dev/null || fail "this needs openssl"
[ -z "$(tail -c 1 .env)" ] || echo >> .env

ask KAFKA_ADDRESS "This machine's IPv4 address, as the HTCondor hosts reach it" '([0-9]{1,3}\.){3}[0-9]{1,3}'
address=$answer
ask CONDORSCOPE_ALERT_TYPE "How to tell you if condorscope itself stalls (email, slack, teams or webhook)" \
    'email|slack|teams|webhook'
if [ "$answer" = email ]; then
    ask CONDORSCOPE_ALERT_EMAIL "The address to tell" '[^ @]+@[^ @]+'
    ask CONDORSCOPE_ALERT_SMTP "Your mail relay, as HOST:PORT" '[^ ]+:[0-9]+'
else
    ask CONDORSCOPE_SECRET_ALERT_URL "The URL to post to" 'https?://[^ ]+'
fi
for name in CLICKHOUSE_WRITER CLICKHOUSE_READER GRAFANA_ADMIN KAFKA_SHIPPER; do
    save "CONDORSCOPE_SECRET_$name" "$(openssl rand -hex 24)"
done

mkdir -p tls
if ! openssl x509 -in tls/ca.pem -noout -text 2> /dev/null | grep -q "IP Address:$address\$"; then
    printf '%s\n' '[req]' 'prompt=no' 'distinguished_name=name' 'x509_extensions=uses' '[name]' 'CN=condorscope' \
        '[uses]' "subjectAltName=IP:$address" 'extendedKeyUsage=serverAuth' > tls/request
    openssl req -x509 -config tls/request -newkey rsa:3072 -nodes -days 3650 -keyout tls/kafka.pem -out tls/ca.pem \
        2> tls/errors || fail "openssl failed: $(tail -n 3 tls/errors)"
    cat tls/ca.pem >> tls/kafka.pem
    rm tls/request tls/errors
    chmod 644 tls/ca.pem tls/kafka.pem  # the container has another user; the folder keeps this machine's users out
fi
saved CONDORSCOPE_SECRET_KAFKA_SHIPPER > tls/kafka-password

cat << END
Ready for: docker compose up --detach --build
Copy tls/ca.pem and tls/kafka-password to /etc/condorscope/ on each shipper's host, and put this in its ship.toml:

[kafka]
brokers = ["$address:9092"]
ca_file = "/etc/condorscope/ca.pem"
username = "shipper"
password_file = "/etc/condorscope/kafka-password"
END
