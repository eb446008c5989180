package diagnosis

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/allpods/allpods/internal/conn"
)

const namespaceReaders = 8

// NamespaceHolders names the objects that keep a namespace from going, and their finalizers. Secrets are not read.
func NamespaceHolders(ctx context.Context, c *conn.Conn, namespace string) []string {
	ctx, cancel := context.WithTimeout(ctx, 2*timeLimit)
	defer cancel()
	resources := slices.DeleteFunc(c.NamespacedResources(ctx), func(r conn.Resource) bool { return r.Kind == "Secret" || r.Kind == "Event" })
	found := make([][]string, len(resources))
	workqueue.ParallelizeUntil(ctx, namespaceReaders, len(resources), func(i int) {
		list, err := c.Dynamic().Resource(resources[i].GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 500})
		if err != nil {
			return
		}
		for _, object := range list.Items {
			name := resources[i].Kind + " " + object.GetName()
			switch {
			case len(object.GetFinalizers()) > 0:
				found[i] = append(found[i], fmt.Sprintf("%s is held by finalizer %s", name, strings.Join(object.GetFinalizers(), ", ")))
			case object.GetDeletionTimestamp() != nil:
				found[i] = append(found[i], name+" is still terminating")
			}
		}
	})
	// What a finalizer holds comes first.
	holders := slices.Concat(found...)
	slices.SortStableFunc(holders, func(a, b string) int { return strings.Count(b, " finalizer ") - strings.Count(a, " finalizer ") })
	return holders
}
