package kind

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/allpods/allpods/internal/host"
)

// A node's host name is the cluster's name and "-control-plane", in 63 characters at most.
const maxNameLength = 63 - len("-control-plane")

var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)

// plan is the cluster that a Provider asks for.
type plan struct {
	// config has the name, the images and kind's defaults filled in.
	config     *v1alpha4.Cluster
	configPath string
	uniqueName bool
}

func (p Provider) plan() (plan, error) {
	result := plan{config: &v1alpha4.Cluster{}}
	if p.Config != "" {
		var err error
		result.configPath, err = host.Find(p.Config)
		if err != nil {
			return plan{}, fmt.Errorf("the Provider's Config: %w", err)
		}
		result.config, err = readConfig(result.configPath)
		if err != nil {
			return plan{}, fmt.Errorf("config %s: %w", result.configPath, err)
		}
	}
	config := result.config
	v1alpha4.SetDefaultsCluster(config)
	for i := range config.Nodes {
		config.Nodes[i].Image = cmp.Or(p.NodeImage, os.Getenv("ALLPODS_NODE_IMAGE"), config.Nodes[i].Image)
	}

	config.Name = cmp.Or(p.Name, config.Name)
	switch {
	case config.Name == "" && p.Reuse:
		config.Name = "allpods-" + fingerprint([]string{host.Root(), result.configPath})
	case config.Name == "":
		config.Name, result.uniqueName = "allpods-"+randomID(), true
	case !validName.MatchString(config.Name) || len(config.Name) > maxNameLength:
		return plan{}, fmt.Errorf("%q cannot name a cluster: use up to %d lower-case letters and digits, "+
			"with dots or hyphens between them", config.Name, maxNameLength)
	}
	return result, nil
}

// networked is false when the suite has to install a CNI or a service proxy before pods can use the network.
func (p plan) networked() bool {
	return !p.config.Networking.DisableDefaultCNI && p.config.Networking.KubeProxyMode != "none"
}

func randomID() string { return strings.ToLower(rand.Text()[:10]) }

func fingerprint(value any) string {
	encoded, _ := json.Marshal(value) // plain data always encodes
	return fmt.Sprintf("%.5x", sha256.Sum256(encoded))
}
