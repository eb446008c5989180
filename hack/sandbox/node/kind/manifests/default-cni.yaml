# containerd writes each node's CNI config itself; this only routes pod traffic between nodes.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pod-routes, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pod-routes}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pod-routes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pod-routes}
subjects: [{kind: ServiceAccount, name: pod-routes, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: pod-routes, namespace: kube-system}
spec:
  selector: {matchLabels: {app: pod-routes}}
  template:
    metadata: {labels: {app: pod-routes}}
    spec:
      hostNetwork: true
      serviceAccountName: pod-routes
      tolerations: [{operator: Exists}]
      containers:
      - name: routes
        image: localhost/pod-routes:1
        securityContext: {capabilities: {add: [NET_ADMIN]}}
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        command:
        - sh
        - -c
        - |
          while true; do
            kubectl get nodes --watch -o jsonpath='{.metadata.name} {.status.addresses[0].address} {.spec.podCIDR}{"\n"}' |
              while read -r name address cidr; do
                [ -z "$cidr" ] || [ "$name" = "$NODE" ] || ip route replace "$cidr" via "$address"
              done
            sleep 1
          done
