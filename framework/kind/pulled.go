package kind

// A pod whose imagePullPolicy is Always, as it is by default for the tag latest, takes its image from a registry even
// when one was loaded. Nothing can stop that, but it leaves a trace: only a pull gives a node the name repository@digest.

import (
	"context"
	"fmt"
	"strings"
)

func (c *cluster) remember(b builds) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range b.loaded {
		c.loads[name] = b
	}
}

// CheckImages returns an error if a node has pulled another build over one that was loaded. A suite calls it at its end.
func (c *cluster) CheckImages(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := map[string]*imageStore{}
	for name, b := range c.loads {
		repository := name[:max(strings.LastIndex(name, ":"), 0)]
		for node, atLoad := range b.nodes {
			if now[node] == nil {
				now[node] = &imageStore{engine: c.engine, node: node}
				_ = now[node].refresh(ctx) // a test may have stopped the node
			}
			digest := now[node].manifests[name]
			pulled := now[node].manifests[repository+"@"+digest] != ""
			sameBuild := digest == atLoad.manifests[name] || now[node].hasExactly(tags{name: b.loaded[name]})
			if pulled && !sameBuild {
				return publicError(fmt.Errorf("node %s has pulled %s from a registry, so pods ran that and not the build that was loaded: "+
					"use a tag other than latest, and no imagePullPolicy of Always", node, name))
			}
		}
	}
	return nil
}
