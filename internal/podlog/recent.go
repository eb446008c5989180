package podlog

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// recentLines is how far back [Tail.FetchSince] reads at most.
const recentLines = 20_000

// FetchSince takes in what a container's latest run has logged since a moment on its node's clock, or at any time if that
// is zero. It shows each line to see as well, unmasked, since the Tail may keep fewer than it reads.
func (t *Tail) FetchSince(ctx context.Context, client kubernetes.Interface, pod types.NamespacedName, container string, since time.Time, see func(line string)) error {
	options := corev1.PodLogOptions{Container: container, TailLines: ptr.To[int64](recentLines)}
	if !since.IsZero() {
		options.SinceTime = &metav1.Time{Time: since}
	}
	return source{client, pod, options}.read(ctx, func(_ time.Time, line string) error {
		see(line)
		_, err := t.Write([]byte(line))
		return err
	})
}

// Written returns how many bytes the Tail has taken in.
func (t *Tail) Written() int { return t.written }
