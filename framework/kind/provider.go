// Package kind provides clusters whose nodes are Docker or Podman containers, with kind as a library.
// It never reads or writes the user's kubeconfig, and never removes a cluster that it did not create.
//
// These environment variables apply:
//
//	KIND_EXPERIMENTAL_PROVIDER  docker or podman; the default is the first of them that answers
//	ALLPODS_NODE_IMAGE          the node image of a Provider that names none
//	ARTIFACTS                   where the node logs of a failed start go
//
// kind cannot be cancelled, so it runs in a child process: this program again, taken over while this package is
// initialised.
package kind

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/text"
)

// Provider creates kind clusters. The zero value gives one node of kind's default image.
// A Provider may start several clusters at once, unless they would have the same name.
type Provider struct {
	// Name is the cluster's name. The default is the name in Config, or else a unique one.
	// With Reuse, that one is the same for each run with this Config in this module.
	Name string
	// Config is the path of a kind config. A relative one is looked for from the working directory
	// up to the module root. The default is kind's: a single node.
	Config string
	// NodeImage is the image of every node. The default is ALLPODS_NODE_IMAGE, or else what Config or kind names.
	NodeImage string
	// Images are loaded into every node that lacks them. Each is the name of an image in the container engine,
	// or the path of an archive: one that starts with / or . or ends in .tar, .tar.gz or .tgz.
	// Pods and Jobs that run an older build of one of them are replaced.
	Images []string
	// Reuse takes the cluster of that name if there is one, whoever made it, and leaves it running after Stop.
	// By default, a name that is taken is an error.
	Reuse bool
}

// Start blocks until the nodes, DNS and the default ServiceAccount are ready and the images are loaded, writing its
// progress to log, which may be nil. First it removes the clusters of runs that were killed.
//
// When it fails, or ctx ends first, it removes what it created. If there were nodes, their logs are kept,
// and the error has a method LogDir() string that says where. Credentials are masked in errors, progress and logs.
//
// The Instance is safe to share. It is a [kube.LogCollector] and a [kube.ImageLoader]. Its Stop finishes even if its
// context has ended. One more method, called in place of Stop, leaves the cluster for good, and says how to reach
// and remove it:
//
//	Keep() (instructions string, err error)
func (p Provider) Start(ctx context.Context, log io.Writer) (kube.Instance, error) {
	log = cmp.Or(log, io.Discard)
	began := time.Now()
	say := func(format string, args ...any) {
		_, _ = fmt.Fprintln(log, "kind:", text.Block(fmt.Sprintf(format, args...)))
	}
	concealProxies()
	c, err := p.start(ctx, say)
	if err != nil {
		return nil, publicError(err)
	}
	say("cluster %s is ready after %s", c.name, time.Since(began).Round(100*time.Millisecond))
	return c, nil
}

// progress writes one line of a start's progress.
type progress func(format string, args ...any)

func (p Provider) start(ctx context.Context, say progress) (*cluster, error) {
	plan, err := p.plan()
	if err != nil {
		return nil, err
	}
	concealConfig(plan.config)
	engine, err := findEngine(ctx)
	if err != nil {
		return nil, err
	}
	// A mistyped image should not cost a cluster's start.
	images, err := findImages(ctx, engine, p.Images)
	if err != nil {
		return nil, err
	}
	records, err := openRecords()
	if err != nil {
		return nil, err
	}
	if !plan.uniqueName {
		// Of two runs that want one name, the second must find a whole cluster or none.
		release, err := records.lock(ctx, "name-"+plan.config.Name)
		if err != nil {
			return nil, fmt.Errorf("waiting for another run that is starting cluster %s: %w", plan.config.Name, err)
		}
		defer release()
	}
	records.sweep(ctx, engine, say)

	c := &cluster{name: plan.config.Name, engine: engine, reused: p.Reuse, loads: map[string]builds{}}
	nodes, err := engine.nodes(ctx, c.name)
	switch {
	case err != nil:
		return nil, err
	case len(nodes) == 0:
		return c, c.create(ctx, records, plan, images, say)
	case p.Reuse:
		return c, c.reuse(ctx, records, plan, nodes, images, say)
	}
	return nil, fmt.Errorf("a cluster named %s exists already: choose another Name, set Reuse, or remove it with `%s`",
		c.name, engine.removalCommand(c.name, nodes))
}
