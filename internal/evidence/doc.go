// Package evidence records what a spec touches and, when it fails, saves what is needed to tell why.
// Nothing here fails a spec: what cannot be had becomes a note on the report page.
package evidence

import "time"

// The limits of one folder. docs/evidence.md states them to users.
const (
	maxLogBytes    = 256 << 10
	maxLogLines    = 2000
	maxYAMLBytes   = 2 << 20
	maxFolderBytes = 25 << 20
	maxMessage     = 2000

	maxPodsPerCause = 5
	maxHealthyPods  = 2 // for each controller
	maxLogPods      = 40
	maxYAMLPods     = 100
	maxFailedPods   = 5000
	maxListed       = 5000
	maxEvents       = 2000
	maxTargets      = 50
	maxNamespaces   = 20
	maxNodes        = 50

	maxRelated        = 100 // of a kind in a namespace
	maxCrashLogs      = 10
	maxOperatorErrors = 20
	maxCollectedBytes = 1 << 20
	maxFields         = 100 // of one change

	// These bound what is recorded of each namespace, and of all that lies outside them.
	maxLanes        = 5000
	maxLaneSteps    = 60
	maxObjects      = 200
	maxVersions     = 40 // of one object
	maxObjectBytes  = 256 << 10
	maxVersionBytes = 4 << 20
	maxKinds        = 30
	maxOutsiders    = 10
	maxSteps        = 200 // By steps, and assertions

	maxNodeLogFiles = 60
	maxNodeLogBytes = 512 << 10

	// clockError is how far the cluster's clock may be off without that showing.
	clockError = 2 * time.Second

	requestTimeout   = 10 * time.Second
	parallelRequests = 8
)
