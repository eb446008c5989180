package diagnosis

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// loadHint tells how to mend the commonest pull error on kind: the image was built on this machine and not loaded.
func loadHint(ctx context.Context, c *conn.Conn, pod workload.PodState) string {
	if pod.Object == nil {
		return ""
	}
	container := verdict.ContainerNamed(pod.Object, pod.Cause.Container)
	node, err := c.Client().CoreV1().Nodes().Get(ctx, pod.Node, metav1.GetOptions{})
	if container.Name == "" || err != nil || !onHost(ctx, node.Spec.ProviderID, container.Image) {
		return ""
	}
	hint := fmt.Sprintf("image %q is on this machine: load it into kind by adding it to kind.Provider's Images", container.Image)
	if container.ImagePullPolicy == corev1.PullAlways {
		hint += ", and set imagePullPolicy: IfNotPresent"
	}
	return hint
}

// onHost asks the engine that runs a kind node, whose provider ID is kind://ENGINE/CLUSTER/NODE, for an image.
func onHost(ctx context.Context, providerID, image string) bool {
	for _, engine := range []string{"docker", "podman", "nerdctl"} {
		if strings.HasPrefix(providerID, "kind://"+engine+"/") {
			return exec.CommandContext(ctx, engine, "image", "inspect", "--", image).Run() == nil
		}
	}
	return false
}
