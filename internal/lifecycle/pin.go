package lifecycle

// Every process of a run uses the cluster that was announced, and two of a suite's clusters are one only if the user
// said so. A kubeconfig is read once, and all processes connect from a private copy of the chosen context, so nothing
// that later happens to the user's file can move them.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/allpods/allpods/internal/host"
	"github.com/allpods/allpods/internal/manifest"
)

// origin says where a cluster came from.
type origin struct {
	server string
	// source is the user's kubeconfig, or the provider that reuses clusters. It is "" for a cluster that was just made.
	source string
	// byDefault is true if nothing in the suite chose this cluster among those of its source.
	byDefault bool
}

// reuser is an Instance that an earlier start may have returned too.
type reuser interface{ Reused() bool }

// pin completes the handle, and makes a connection from it.
func (c *Cluster) pin() (err error) {
	handle := &c.state.Handle
	handle.RunDir, err = os.MkdirTemp("", "allpods-run-")
	if err != nil {
		return err
	}
	handle.Kubeconfig = filepath.Join(handle.RunDir, "kubeconfig")
	c.runDirGuard, _ = host.NewGroup(handle.RunDir) // on Windows there is none, and only Release removes the folder

	var from origin
	if r, ok := c.state.Instance.(reuser); ok && r.Reused() {
		from = origin{source: c.Provider, byDefault: true}
	}
	if e, ok := c.state.Instance.(existing); ok {
		from, err = c.pinExisting(e)
	} else {
		err = c.connect(c.state.Instance.Kubeconfig())
	}
	if err != nil {
		return err
	}
	from.server = strings.TrimSuffix(c.state.Connection.Config().Host, "/")
	c.origin.Store(&from)
	return nil
}

// connect makes the connection from the handle, whose file gets this content.
func (c *Cluster) connect(kubeconfig []byte) error {
	if err := os.WriteFile(c.state.Handle.Kubeconfig, kubeconfig, 0o600); err != nil {
		return err
	}
	connection, err := c.Connect(c.state.Handle)
	if err == nil {
		c.state.Connection = connection
	}
	return err
}

// pinExisting connects, leaves only the chosen context in the handle's file, and announces it.
func (c *Cluster) pinExisting(e existing) (origin, error) {
	from := origin{source: e.path}
	// With no current-context, a connection can be made only if the cluster's name or an option has chosen a context.
	undecided := e.config.DeepCopy()
	undecided.CurrentContext = ""
	content, err := clientcmd.Write(*undecided)
	if err == nil && c.connect(content) != nil {
		from.byDefault = true
		err = c.connect(e.content)
	}
	if err != nil {
		return from, fmt.Errorf("cannot use a copy of %s: %w", e.path, err)
	}

	path, err := c.state.Connection.Kubeconfig()
	if err != nil {
		return from, err
	}
	chosen, err := manifest.ReadKubeconfig(path)
	if err != nil {
		return from, err
	}
	using := fmt.Sprintf("using context %q of %s.", chosen.CurrentContext, e.path)
	if c.overridden {
		using = fmt.Sprintf("ALLPODS_KUBECONFIG is set: %s Skipping %s: no cluster is created or removed, and no image is loaded.", using, c.Provider)
	}
	_, _ = fmt.Fprintln(c.Log, "allpods:", using) // a closed terminal is no reason to fail
	return from, os.Rename(path, c.state.Handle.Kubeconfig)
}

// checkDistinct refuses a cluster that a default has made one with another: a test of the two could pass falsely.
func (s *Set) checkDistinct(c *Cluster) error {
	mine := c.origin.Load()
	for _, other := range s.All() {
		theirs := other.origin.Load()
		if other == c || theirs == nil || other.Released() {
			continue
		}
		same := mine.source == theirs.source && mine.server == theirs.server
		if !same || !mine.byDefault && !theirs.byDefault {
			continue
		}
		cure := "give each provider its own Name"
		if _, ok := c.state.Instance.(existing); ok {
			cure = "one has fallen back to the current context of " + mine.source + ". Give each a context: " +
				"with ALLPODS_KUBECONFIG one of its name, or else with kube.WithKubeContext"
		}
		return fmt.Errorf("it and %s are both the server %s: %s", other, mine.server, cure)
	}
	return nil
}
