# A scheduler, two workers and a job, over TLS and with no published port:
#   docker compose --file deploy/compose.yaml build
#   docker compose --file deploy/compose.yaml run --rm job
name: dentropy

x-member: &member
  image: dentropy
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    DASK_CONFIG: /etc/dentropy/tls.yaml
  volumes: ["tls:/tls:ro", "data:/data"]

services:
  certificate:
    <<: *member
    build: {context: .., dockerfile: deploy/Dockerfile}
    volumes: ["tls:/tls"]
    command: make-certificate /tls

  scheduler:
    <<: *member
    depends_on:
      certificate: {condition: service_completed_successfully}
    restart: unless-stopped
    command: dask scheduler --host tls://scheduler:8786 --no-dashboard --dashboard-address 127.0.0.1:0

  worker:
    <<: *member
    depends_on: [scheduler]
    restart: unless-stopped
    deploy:
      replicas: 2
    # Dask reads this limit, and dentropy refuses a job that would not fit in it.
    mem_limit: 4g
    command: >
      dask worker tls://scheduler:8786 --interface eth0 --nthreads 1
      --no-dashboard --dashboard-address 127.0.0.1:0

  # Stands in for your data: mount that on /data instead, or give the job a URL.
  sample:
    <<: *member
    command: dentropy simulate /data/sample.zarr --rows 2e6 --overwrite

  job:
    <<: *member
    depends_on:
      worker: {condition: service_started}
      sample: {condition: service_completed_successfully}
    command: >
      dentropy estimate /data/sample.zarr --scheduler tls://scheduler:8786 --shard-rows 5e5
      --checkpoint /data/checkpoints --output /data/result.json

volumes:
  tls:
  data:
