package kwok

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const loopback = "127.0.0.1"

// What the cluster's folder holds.
const (
	certificateFile = "serving.crt"
	servingKeyFile  = "serving.key"
	accountKeyFile  = "service-accounts.key"
	tokenFile       = "tokens.csv"
	kubeconfigFile  = "kubeconfig"
	stagesFile      = "stages.yaml"
	logFolder       = "logs"
)

//go:embed stages.yaml
var stages []byte

func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return 0, fmt.Errorf("finding a port for the API server: %w", err)
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// writeFiles fills dir with new credentials and the programs' settings, and returns the administrator's kubeconfig.
func writeFiles(dir string, port int) ([]byte, error) {
	certificate, servingKey, err := cert.GenerateSelfSignedCertKey(loopback, nil, []string{"localhost"})
	if err != nil {
		return nil, err
	}
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	const name = "kwok"
	token := rand.Text()
	server := "https://" + net.JoinHostPort(loopback, strconv.Itoa(port))
	kubeconfig, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: server, CertificateAuthorityData: certificate}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return nil, err
	}
	for file, content := range map[string][]byte{
		certificateFile: certificate,
		servingKeyFile:  servingKey,
		accountKeyFile:  accountKey,
		tokenFile:       []byte(token + ",admin,admin,system:masters\n"),
		kubeconfigFile:  kubeconfig,
		stagesFile:      stages,
	} {
		if err := os.WriteFile(filepath.Join(dir, file), content, 0o600); err != nil {
			return nil, err
		}
	}
	return kubeconfig, os.Mkdir(filepath.Join(dir, logFolder), 0o700)
}
