kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
kubeadmConfigPatches:
  # The manager writes its own certificate to a Secret, and waits for the kubelet to mount it: by default, a minute or more.
  - |
    kind: KubeletConfiguration
    syncFrequency: 5s
