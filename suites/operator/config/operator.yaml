apiVersion: v1
kind: Namespace
metadata:
  name: website-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: websites
webhooks:
  - name: websites.demo.allpods.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: # the operator adds the caBundle
      service: {namespace: website-system, name: operator}
    rules:
      - apiGroups: [demo.allpods.dev]
        apiVersions: [v1]
        resources: [websites]
        operations: [CREATE, UPDATE]
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: website-system, name: operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: website-operator
rules:
  - apiGroups: [demo.allpods.dev]
    resources: [websites, websites/status]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [websites]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: website-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-operator}
subjects:
  - {kind: ServiceAccount, namespace: website-system, name: operator}
---
apiVersion: v1
kind: Service
metadata: {namespace: website-system, name: operator}
spec:
  selector: {app: operator}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: website-system, name: operator}
spec:
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      serviceAccountName: operator
      containers:
        - name: manager
          image: localhost/website-operator:dev
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 2
