package kind

// This file has the credentials that kind is given masked (text.Conceal). kind quotes them in its commands and errors,
// and the nodes in their logs, often with nothing around them that would give them away.

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
)

// bootstrapToken lets a machine join any kind cluster that it can reach.
const bootstrapToken = "abcdef.0123456789abcdef"

// setting is a name and its value in TOML, YAML or JSON. The value may be quoted, or the first of a list.
var setting = regexp.MustCompile(`([\w-]+)["']?[ \t]*[=:][ \t\[]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'{\[|>,][^\s,}]*))`)

// concealProxies covers the proxy variables, which kind hands to each node on the engine's command line.
func concealProxies() {
	for _, variable := range os.Environ() {
		if name, address, _ := strings.Cut(variable, "="); strings.HasSuffix(strings.ToLower(name), "_proxy") {
			conn.ConcealLogin(address)
		}
	}
}

// concealConfig covers kubeadm's tokens and keys, and the logins of registries, which a config sets in its patches.
func concealConfig(config *v1alpha4.Cluster) {
	text.Conceal(bootstrapToken)
	patches := slices.Concat(config.KubeadmConfigPatches, config.ContainerdConfigPatches, config.ContainerdConfigPatchesJSON6902)
	jsonPatches := config.KubeadmConfigPatchesJSON6902
	for _, node := range config.Nodes {
		patches = append(patches, node.KubeadmConfigPatches...)
		jsonPatches = slices.Concat(jsonPatches, node.KubeadmConfigPatchesJSON6902)
	}
	for _, patch := range jsonPatches {
		patches = append(patches, patch.Patch)
	}
	for _, patch := range patches {
		previous := ""
		for _, match := range setting.FindAllStringSubmatch(patch, -1) {
			name, value := match[1], match[2]+match[3]+match[4]
			if name == "value" {
				name = previous // it follows the name of a flag, or the path of a JSON patch
			}
			text.ConcealObject(map[string]any{name: value})
			previous = value
		}
	}
}
