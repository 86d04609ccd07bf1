"""Pieces of text that the paste reader must give a meaning."""

SHADOW = "03/14/25 09:00:00 (7.1) (410): "
STARTER = "03/14/25 09:00:01 (pid:88) "
BITS = [
    *("\n", "\n\n", "> ", " ", "<1", ">#", "=3D", "=\n", "&gt;", "<br>", "\xa0", "\0", "\x1b[0m", "\ud7ff", "...", "`"),
    *("13/14/25 25:61:61 ", "2/30 1:00:00 ", "9999999999 ", "(0000000000) ", "0001-01-01T00:00:00+99:99 ", "X = "),
    *("31.12.9999 23:59:59 ", "ServerTime = 999999999999\n", "ServerTime = 1\n", "StarterLog:\n", SHADOW, STARTER),
    *("012 (7.1.0) 03/14 09:00:00 Job was held.\n", "Hold reason: ", "Error from slot1@e: ", "\n 7.1 pat 3/14 09:00 "),
    *('{"ClusterId": ', '<a n="A"><s>', "<c>", '\n[ A = "', "; A = 1", "\\\n", "Code 34 Subcode 0", "too much memory "),
]
