package framework

// This file is what the test process knows of its one suite. That is global because Ginkgo's suite is.

import (
	"slices"
	"sync"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/evidence"
	"github.com/allpods/allpods/internal/lifecycle"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/wait"
)

var (
	// runner says how the suite is run. It is written before the first node.
	runner struct {
		// description is empty without Run.
		description            string
		underRun, nodeContexts bool
	}
	// started is the clusters that this process must remove.
	started lifecycle.Set
	// inUse is the clusters that this process has joined or was given. The first is the default.
	inUse usedClusters
	// recorder remembers what the running spec has touched.
	recorder evidence.Recorder
)

// usedCluster is a connection, with the suite's options for it.
type usedCluster struct {
	cluster *kube.Cluster
	settings
	// handle is zero for a cluster that was given to Use.
	handle lifecycle.Handle
}

type usedClusters struct {
	mu   sync.Mutex
	list []*usedCluster
}

func (u *usedClusters) all() []*usedCluster {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.list)
}

// add registers c until remove is called.
func (u *usedClusters) add(c *usedCluster) (remove func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	restoreDefault := func() {}
	if len(u.list) == 0 {
		restoreDefault = kube.SetDefault(c.cluster)
	}
	u.list = append(u.list, c)
	stopWatching := wait.WatchOperators(podcache.ClusterOf(c.cluster), c.evidenceFrom)
	return func() {
		stopWatching()
		u.mu.Lock()
		defer u.mu.Unlock()
		restoreDefault()
		u.list = slices.DeleteFunc(u.list, func(other *usedCluster) bool { return other == c })
	}
}

// settingsOf returns the defaults for a cluster that the suite did not register.
func (u *usedClusters) settingsOf(cluster *podcache.Cluster) settings {
	for _, used := range u.all() {
		if podcache.ClusterOf(used.cluster) == cluster {
			return used.settings
		}
	}
	return defaultSettings
}
