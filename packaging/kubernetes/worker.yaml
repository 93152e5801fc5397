# A fixed number of workers, as an example; a fleet would grow and shrink with the work.
# They need the Secrets muster-tls and muster-worker: see docs/install.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: muster-fixed-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-fixed-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # SIGTERM drains a worker, so its tasks have this long to finish.
      terminationGracePeriodSeconds: 3600
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        runAsGroup: 7420
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          # Build yours from this one, with what your tasks need.
          image: muster:0.1.0
          args:
            - worker
            - --name=$(POD)
            - --node=$(NODE)
            - --cpu=2
            - --mem=4Gi
            - --log-format=json
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: MUSTER_SERVER, value: "muster:7420"}
            - {name: MUSTER_TLS_CA, value: /etc/muster/tls/ca.crt}
            - {name: MUSTER_TOKEN, valueFrom: {secretKeyRef: {name: muster-worker, key: token}}}
          # What it offers, and some memory for itself.
          resources:
            requests: {cpu: 2, memory: 4352Mi}
            limits: {memory: 4352Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/muster/tls, readOnly: true}
      volumes:
        # Only the authority, so that no task can read the server's key.
        - name: tls
          secret:
            secretName: muster-tls
            items: [{key: ca.crt, path: ca.crt}]
