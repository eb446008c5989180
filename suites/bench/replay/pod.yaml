# A ready pod of an ordinary service, with what admission, defaulting and the kubelet add.
metadata:
  annotations:
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
  labels:
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/version: 1.14.2
spec:
  containers:
  - name: app
    image: registry.example/shop/web:1.14.2
    imagePullPolicy: IfNotPresent
    args: [--listen=:8080, --metrics=:9090]
    env:
    - {name: LOG_LEVEL, value: info}
    - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
    ports:
    - {name: http, containerPort: 8080, protocol: TCP}
    readinessProbe:
      httpGet: {path: /ready, port: 8080, scheme: HTTP}
      failureThreshold: 3
      periodSeconds: 10
      successThreshold: 1
      timeoutSeconds: 1
    resources:
      requests: {cpu: 10m, memory: 32Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-x7k2p
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
status:
  phase: Running
  observedGeneration: 1
  qosClass: Burstable
  startTime: "2025-01-01T00:00:00Z"
  hostIP: 192.0.2.10
  hostIPs: [{ip: 192.0.2.10}]
  podIP: 10.244.17.123
  podIPs: [{ip: 10.244.17.123}]
  conditions:
  - {type: PodReadyToStartContainers, status: "True", observedGeneration: 1, lastTransitionTime: "2025-01-01T00:00:01Z"}
  - {type: Initialized, status: "True", observedGeneration: 1, lastTransitionTime: "2025-01-01T00:00:00Z"}
  - {type: Ready, status: "True", observedGeneration: 1, lastTransitionTime: "2025-01-01T00:00:02Z"}
  - {type: ContainersReady, status: "True", observedGeneration: 1, lastTransitionTime: "2025-01-01T00:00:02Z"}
  - {type: PodScheduled, status: "True", observedGeneration: 1, lastTransitionTime: "2025-01-01T00:00:00Z"}
  containerStatuses:
  - name: app
    image: registry.example/shop/web:1.14.2
    imageID: registry.example/shop/web@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    containerID: containerd://fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210
    ready: true
    started: true
    restartCount: 0
    state: {running: {startedAt: "2025-01-01T00:00:01Z"}}
    volumeMounts:
    - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true, recursiveReadOnly: Disabled}
