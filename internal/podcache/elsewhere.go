package podcache

import (
	"context"
	"slices"
	"sync"
	"time"
	"weak"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// An object of another cluster looks like one that is gone. This file lets a wait ask the process's other connections.

var connections struct {
	sync.Mutex
	all []weak.Pointer[Cluster]
}

func register(c *Cluster) {
	connections.Lock()
	defer connections.Unlock()
	alive := slices.DeleteFunc(slices.Clone(connections.all), func(p weak.Pointer[Cluster]) bool { return p.Value() == nil })
	connections.all = append(alive, weak.Make(c))
}

const elsewhereLimit = 2 * time.Second

// Elsewhere returns an open connection to another server that has the object, or nil.
func (c *Cluster) Elsewhere(ctx context.Context, resource conn.Resource, root *verdict.Controller) *Cluster {
	connections.Lock()
	others := connections.all
	connections.Unlock()

	ctx, cancel := context.WithTimeout(ctx, elsewhereLimit)
	defer cancel()
	found := make(chan *Cluster, len(others))
	var requests sync.WaitGroup
	asked := map[string]bool{c.Config().Host: true}
	for _, pointer := range others {
		other := pointer.Value()
		if other == nil || asked[other.Config().Host] || other.Closed() {
			continue
		}
		asked[other.Config().Host] = true
		requests.Go(func() {
			// A cluster that cannot answer has no bearing on this one's verdict.
			if listed, err := other.named(resource, root).listOnce(ctx, 0); err == nil && listed.startsWith(root) {
				found <- other
			}
		})
	}
	requests.Wait()
	close(found)
	return <-found
}

func (c *Cluster) named(resource conn.Resource, root *verdict.Controller) source {
	return source{
		resource: resource, namespace: root.Namespace, client: c.ListWatcher(resource, root.Namespace),
		fields: fields.OneTermEqualSelector("metadata.name", root.Name).String(),
	}
}

func (l *listing) startsWith(root *verdict.Controller) bool {
	return len(l.items) > 0 && l.items[0].GetUID() == root.UID
}
