kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
- role: control-plane
- role: worker
# A stopped node is noticed after 20s, not 50s.
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  controllerManager:
    extraArgs:
      node-monitor-grace-period: 20s
- |
  kind: KubeletConfiguration
  nodeLeaseDurationSeconds: 12
