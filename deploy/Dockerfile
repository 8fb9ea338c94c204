# One image for the scheduler, the workers and the job. From the repository's root:
#   docker build --file deploy/Dockerfile --tag dentropy .
ARG PYTHON=3.13
FROM python:${PYTHON}-slim

# numba's cache serves only the CPU that it was compiled for. Naming a family, not the builder's model, lets
# it serve every host with AVX2. For Arm or an older x86, build with --build-arg CPU=generic.
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=${CPU} \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/var/cache/numba \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    PYTHONUNBUFFERED=1

COPY pyproject.toml README.md /src/
COPY dentropy /src/dentropy
RUN pip install --no-cache-dir "/src[s3]" \
    && useradd --uid 10001 --create-home dentropy \
    && install --directory --owner dentropy /var/cache/numba /data /tls

COPY deploy/tls.yaml /etc/dentropy/
COPY deploy/make-certificate deploy/compile_kernels.py /usr/local/bin/
USER 10001
WORKDIR /home/dentropy
RUN python /usr/local/bin/compile_kernels.py

CMD ["dentropy", "--help"]
