# From the repository's root: docker build -f deploy/Dockerfile -t railwatch:0.1.0 .
FROM python:3.13.7-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/railwatch \
    && /opt/railwatch/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.13.7-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/cache/railwatch railwatch
COPY --from=build /opt/railwatch /opt/railwatch

# Numba saves compiled code, and cannot do so beside the read-only package.
# Probes come from outside the container; publishing the port is a separate choice.
ENV PATH=/opt/railwatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/railwatch/numba \
    RAILWATCH_WORKER__HTTP_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/cache/railwatch
# Saves each container the compilation, where it runs on the same kind of processor.
RUN python -c "from railwatch.connectors.models import Settings, load_models; load_models(Settings())"
EXPOSE 6066
ENTRYPOINT ["railwatch"]
CMD ["worker"]
