# One estimate, on a cluster that lives only as long as it does.
# docs/deployment.md gives the image and the two secrets that it needs.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dentropy-job
spec:
  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: &user
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes: &volumes
            - name: tls
              secret: {secretName: dentropy-tls}
          containers:
            - name: scheduler
              image: &image dentropy:0.1.0
              args: [dask, scheduler, --protocol, tls, --port, "8786", --no-dashboard, --dashboard-address, ":8787"]
              env:
                - &tls {name: DASK_CONFIG, value: /etc/dentropy/tls.yaml}
              volumeMounts: &mounts
                - {name: tls, mountPath: /tls, readOnly: true}
              securityContext: &restricted
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 2Gi}
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {port: http-dashboard, path: /health}
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: dentropy-job
            dask.org/component: scheduler
          # The operator looks for both names. The second port serves only /health.
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
            - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
      worker:
        replicas: 4
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          volumes: *volumes
          containers:
            - name: worker
              image: *image
              args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "4",
                     --no-dashboard, --dashboard-address, "127.0.0.1:0"]
              env:
                - *tls
                # Left to itself, the operator would set a tcp:// address.
                - &scheduler {name: DASK_SCHEDULER_ADDRESS, value: "tls://dentropy-job-scheduler:8786"}
              envFrom: &storage
                - secretRef: {name: dentropy-storage, optional: true}
              volumeMounts: *mounts
              securityContext: *restricted
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {memory: 16Gi}
  job:
    spec:
      # A restart resumes from the checkpoint. The deadline ends a job that can never succeed.
      restartPolicy: OnFailure
      activeDeadlineSeconds: 21600
      automountServiceAccountToken: false
      securityContext: *user
      volumes: *volumes
      containers:
        - name: job
          image: *image
          args: [dentropy, estimate, "s3://bucket/samples.zarr", --scheduler, $(DASK_SCHEDULER_ADDRESS),
                 --checkpoint, "s3://bucket/checkpoints", --output, "s3://bucket/result.json"]
          env: [*tls, *scheduler]
          envFrom: *storage
          volumeMounts: *mounts
          securityContext: *restricted
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
