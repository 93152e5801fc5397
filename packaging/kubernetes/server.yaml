# One server, with its store on a volume. It needs the Secret muster-tls: see docs/install.md.
apiVersion: v1
kind: Service
metadata:
  name: muster
spec:
  selector: {app.kubernetes.io/name: muster-server}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
    - {name: https, port: 7421, targetPort: https}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: muster
spec:
  # More than one need PostgreSQL and S3: see docs/cluster.md.
  replicas: 1
  serviceName: muster
  selector:
    matchLabels: {app.kubernetes.io/name: muster-server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-server}
    spec:
      # From rbac.yaml. It lets the server run fleets in this namespace.
      serviceAccountName: muster
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        runAsGroup: 7420
        fsGroup: 7420
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: muster:0.1.0
          args:
            - server
            - --listen=0.0.0.0:7420
            - --http=0.0.0.0:7421
            - --advertise=muster:7420
            - --tls-cert=/etc/muster/tls/tls.crt
            - --tls-key=/etc/muster/tls/tls.key
            - --log-format=json
          env:
            # Below the volume's root, which is open to its group.
            - {name: MUSTER_HOME, value: /var/lib/muster/home}
            # For fleets' workers, and for `kubectl exec`.
            - {name: MUSTER_TLS_CA, value: /etc/muster/tls/ca.crt}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: https, containerPort: 7421}
          # /healthz answers during a long load too, so there is no need of a startup probe.
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/muster}
            - {name: tls, mountPath: /etc/muster/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: muster-tls}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        # Builds' files alone may take 20Gi (--max-blobs).
        resources:
          requests: {storage: 40Gi}
