package kwok

import (
	"os"
	"strconv"
)

// The programs, as they are named on PATH. Paths in their flags are relative to the cluster's folder.
const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	simulator         = "kwok"
)

// etcd has no password, so it gets sockets in the private folder and no port. It wants their names to have a colon.
const (
	etcdSocket = "etcd:0"
	peerSocket = "peer:0"
)

// environment leaves out the user's own settings for etcd and kwok, and proxies.
func environment(dir string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + dir,
		// As kubeadm sets it. As a flag, it would stop an etcd older than 3.6.
		"ETCD_WATCH_PROGRESS_NOTIFY_INTERVAL=5s",
	}
}

var etcdFlags = []string{
	"--data-dir=etcd-data",
	"--listen-client-urls=unix://" + etcdSocket,
	"--advertise-client-urls=unix://" + etcdSocket,
	"--listen-peer-urls=unix://" + peerSocket,
	"--initial-advertise-peer-urls=unix://" + peerSocket,
	"--initial-cluster=default=unix://" + peerSocket,
	"--unsafe-no-fsync",
	// The only member has to win an election before it serves.
	"--heartbeat-interval=20",
	"--election-timeout=100",
	"--log-level=warn",
}

func apiServerFlags(port int) []string {
	return []string{
		"--etcd-servers=unix://" + etcdSocket,
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--endpoint-reconciler-type=none", // an endpoint may not be on loopback
		"--secure-port=" + strconv.Itoa(port),
		"--tls-cert-file=" + certificateFile,
		"--tls-private-key-file=" + servingKeyFile,
		"--token-auth-file=" + tokenFile,
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + accountKeyFile,
		"--service-account-signing-key-file=" + accountKeyFile,
		// A call to a webhook's or an API's Service then fails on this machine, and does not wander off into the network.
		"--service-cluster-ip-range=127.96.0.0/16",
		"--allow-privileged",
	}
}

var controllerFlags = []string{
	"--kubeconfig=" + kubeconfigFile,
	"--secure-port=0",
	"--leader-elect=false",
	"--kube-api-qps=-1",
}

var controllerManagerFlags = append(controllerFlags,
	"--root-ca-file="+certificateFile,
	"--service-account-private-key-file="+accountKeyFile,
	"--flex-volume-plugin-dir=volume-plugins", // the default is a system folder, which it would create
	// Nodes send no heartbeats: each is as ready as its status says.
	"--node-monitor-grace-period=8760h",
	"--node-startup-grace-period=8760h",
)

var simulatorFlags = []string{
	"--kubeconfig=" + kubeconfigFile,
	"--config=" + stagesFile,
	"--manage-all-nodes",
	"--node-lease-duration-seconds=0",
	"--cidr=10.244.0.1/16",
}
