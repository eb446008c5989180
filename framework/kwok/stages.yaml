# What kwok does in place of a kubelet. Each patch names the version that it was made for,
# so that it cannot overwrite what a test has written since.
# A new node turns ready, once. It gets no address, so the API server has no kubelet to dial.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-start}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - operator: In
      values: ["true"]
      key: >-
        .metadata.labels["kwok.allpods.dev/manual"] != "true"
        and all(.status.conditions[]?; .type != "Ready")
  next:
    patches:
    - subresource: status
      type: strategic
      template: |
        metadata: {resourceVersion: {{ Quote .metadata.resourceVersion }} }
        status:
          conditions:
          {{ range NodeConditions }}
          - type: {{ Quote .type }}
            status: {{ Quote .status }}
            reason: {{ Quote .reason }}
            message: {{ Quote .message }}
            lastHeartbeatTime: {{ Quote Now }}
            lastTransitionTime: {{ Quote Now }}
          {{ end }}
          {{ if not .status.capacity }}
          capacity: {cpu: "1000", memory: 1Ti, ephemeral-storage: 1Ti, pods: "1000"}
          allocatable: {cpu: "1000", memory: 1Ti, ephemeral-storage: 1Ti, pods: "1000"}
          {{ end }}
---
# A pod that no kubelet has touched starts, and is ready unless it has readiness gates.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-start}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - operator: In
      values: ["true"]
      key: >-
        .metadata.labels["kwok.allpods.dev/manual"] != "true"
        and .metadata.deletionTimestamp == null and .status.phase == "Pending"
        and .status.startTime == null and .status.containerStatuses == null and .status.initContainerStatuses == null
  next:
    patches:
    - subresource: status
      type: strategic
      template: |
        metadata: {resourceVersion: {{ Quote .metadata.resourceVersion }} }
        status:
          {{ $now := Quote Now }}
          phase: Running
          observedGeneration: {{ or .metadata.generation 0 }}
          startTime: {{ $now }}
          {{ with PodIPWith .spec.nodeName (or .spec.hostNetwork false) .metadata.uid .metadata.name .metadata.namespace }}
          podIP: {{ Quote . }}
          {{ end }}
          conditions:
          - {type: PodScheduled, status: "True"}
          - {type: Initialized, status: "True", lastTransitionTime: {{ $now }} }
          - {type: ContainersReady, status: "True", lastTransitionTime: {{ $now }} }
          {{ if .spec.readinessGates }}
          - {type: Ready, status: "False", reason: ReadinessGatesNotReady, lastTransitionTime: {{ $now }} }
          {{ else }}
          - {type: Ready, status: "True", lastTransitionTime: {{ $now }} }
          {{ end }}
          initContainerStatuses:
          {{ range .spec.initContainers }}
          - name: {{ Quote .name }}
            image: {{ Quote .image }}
            ready: true
            {{ if eq (or .restartPolicy "") "Always" }}
            started: true
            state: {running: {startedAt: {{ $now }} } }
            {{ else }}
            state: {terminated: {exitCode: 0, reason: Completed, startedAt: {{ $now }}, finishedAt: {{ $now }} } }
            {{ end }}
          {{ end }}
          containerStatuses:
          {{ range .spec.containers }}
          - name: {{ Quote .name }}
            image: {{ Quote .image }}
            ready: true
            started: true
            state: {running: {startedAt: {{ $now }} } }
          {{ end }}
---
# A pod that only its readiness gates held back turns ready when they are all true.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-pass-gates}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - operator: In
      values: ["true"]
      key: >-
        .metadata.labels["kwok.allpods.dev/manual"] != "true"
        and any(.status.conditions[]?; .type == "Ready" and .reason == "ReadinessGatesNotReady")
        and all(.status.containerStatuses[]?; .ready)
        and (([.spec.readinessGates[]?.conditionType] - [.status.conditions[]? | select(.status == "True") | .type]) == [])
  next:
    patches:
    - subresource: status
      type: strategic
      template: |
        metadata: {resourceVersion: {{ Quote .metadata.resourceVersion }} }
        status:
          conditions:
          - {type: Ready, status: "True", reason: null, lastTransitionTime: {{ Quote Now }} }
---
# A change to a running pod's spec is observed, and a new image runs at once.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-observe}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - operator: In
      values: ["true"]
      key: >-
        .metadata.labels["kwok.allpods.dev/manual"] != "true"
        and .status.phase == "Running"
        and .status.observedGeneration != null and .status.observedGeneration < .metadata.generation
  next:
    patches:
    - subresource: status
      type: json
      template: |
        - {op: replace, path: /metadata/resourceVersion, value: {{ Quote .metadata.resourceVersion }} }
        - {op: replace, path: /status/observedGeneration, value: {{ .metadata.generation }} }
        {{ range $i, $status := .status.containerStatuses }}{{ range $.spec.containers }}{{ if eq .name $status.name }}
        - {op: add, path: /status/containerStatuses/{{ $i }}/image, value: {{ Quote .image }} }
        {{ end }}{{ end }}{{ end }}
        {{ range $i, $status := .status.initContainerStatuses }}{{ range $.spec.initContainers }}{{ if eq .name $status.name }}
        - {op: add, path: /status/initContainerStatuses/{{ $i }}/image, value: {{ Quote .image }} }
        {{ end }}{{ end }}{{ end }}
---
# A Job's healthy pod succeeds.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-complete}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - operator: In
      values: ["true"]
      key: >-
        .metadata.labels["kwok.allpods.dev/manual"] != "true"
        and .metadata.deletionTimestamp == null and .status.phase == "Running"
        and any(.metadata.ownerReferences[]?; .kind == "Job")
        and any(.status.conditions[]?; .type == "Ready" and .status == "True")
        and all(.status.containerStatuses[]?; .ready and .restartCount == 0)
  next:
    patches:
    - subresource: status
      type: strategic
      template: |
        metadata: {resourceVersion: {{ Quote .metadata.resourceVersion }} }
        status:
          {{ $now := Quote Now }}
          phase: Succeeded
          conditions:
          - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
          - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
          containerStatuses:
          {{ range .spec.containers }}
          - name: {{ Quote .name }}
            image: {{ Quote .image }}
            ready: false
            started: false
            state: {terminated: {exitCode: 0, reason: Completed, startedAt: {{ Quote $.status.startTime }}, finishedAt: {{ $now }} } }
          {{ end }}
---
# A deleted pod stops at once. kwok deletes by name, so a second try could hit a StatefulSet's next pod:
# the first sets the grace period to 0, which ends the match.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-delete}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - operator: In
      values: ["true"]
      key: >-
        .metadata.labels["kwok.allpods.dev/manual"] != "true"
        and .metadata.deletionGracePeriodSeconds > 0
  next:
    delete: true
