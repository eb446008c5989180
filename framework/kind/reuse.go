package kind

import (
	"context"
	"fmt"
	"os"
)

// reuse takes a cluster that exists. Whatever happens, it stays.
func (c *cluster) reuse(ctx context.Context, rs records, p plan, nodes []node, images []image, say progress) error {
	say("reusing cluster %s", c.name)
	refuse := func(why string) error {
		return fmt.Errorf("cannot reuse cluster %s: %s; choose another Name, or remove it with `%s`",
			c.name, why, c.engine.removalCommand(c.name, nodes))
	}
	count := 0
	for _, n := range nodes {
		if !n.running {
			return refuse("its node " + n.name + " is not running")
		}
		if n.runsPods() {
			count++
		}
	}

	// A cluster that the user made has no record.
	var err error
	c.record = rs.read(nodes[0].owner)
	switch {
	case c.record == nil:
		c.kubeconfig, err = task{Action: printKubeconfig, Engine: c.engine.name, Cluster: c.name}.run(ctx)
	case !c.record.Kept:
		return refuse("it belongs to another run, which will remove it")
	case c.record.Config != fingerprint(p.config):
		return refuse("it was made from another config or node image")
	default:
		c.kubeconfig, err = os.ReadFile(c.record.kubeconfigPath())
	}
	if err != nil {
		return fmt.Errorf("getting the kubeconfig of cluster %s: %w", c.name, err)
	}
	return c.prepare(ctx, count, p.networked(), images, say)
}
