# An app with the proxy beside it. The Secret holds client.toml, and any files that it names:
#   kubectl create secret generic quoth-client --from-file client.toml
apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: quoth-proxy
      image: REGISTRY/quoth:0.1.0
      # This makes it a sidecar, which starts before the app and stops after it.
      restartPolicy: Always
      # The kubelet and Prometheus cannot reach the pod's loopback, so they get a port that takes no calls.
      command: [quoth, proxy, --listen=127.0.0.1:7870, --metrics-listen=0.0.0.0:9090]
      env:
        - {name: QUOTH_CONFIG, value: /etc/quoth/client.toml}
        - {name: XDG_STATE_HOME, value: /var/lib/state}
      startupProbe:
        httpGet: {path: /healthz, port: 9090}
        periodSeconds: 1
        failureThreshold: 30
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 512Mi}
      securityContext: &restricted
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /etc/quoth, readOnly: true}
        - {name: state, mountPath: /var/lib/state}
  containers:
    # Your app goes here.
    - name: app
      image: curlimages/curl
      command: [curl, --silent, --fail-with-body, "http://127.0.0.1:7870/v1/get"]
      args: [--json, '{"dataset": "people", "keys": ["ann@example.org"]}']
      securityContext: *restricted
  volumes:
    - name: config
      secret: {secretName: quoth-client}
    # This holds what the proxy has seen of the log. To notice a rollback across pods, use a persistent volume.
    - name: state
      emptyDir: {}
