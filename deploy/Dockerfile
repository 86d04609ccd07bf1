# From the project's root: docker build -f deploy/Dockerfile -t condorscope .
FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY pipeline pipeline
COPY schemas schemas
COPY shippers shippers
RUN python -m venv /opt/condorscope \
    && /opt/condorscope/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/condorscope --create-home condorscope
COPY --from=build /opt/condorscope /opt/condorscope
ENV PATH=/opt/condorscope/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/condorscope
ENTRYPOINT ["condorscope"]
CMD ["--help"]
