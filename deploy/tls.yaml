# Dask's configuration for the scheduler, the workers and the client alike: name this file in DASK_CONFIG.
distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: /tls/ca.crt
      scheduler: {cert: /tls/tls.crt, key: /tls/tls.key}
      worker: {cert: /tls/tls.crt, key: /tls/tls.key}
      client: {cert: /tls/tls.crt, key: /tls/tls.key}
    timeouts:
      # Containers start in any order, so the job may have to wait for the cluster.
      connect: 300s
  scheduler:
    http:
      # The HTTP port has no TLS, so it answers health checks and nothing else.
      routes: [distributed.http.health]
