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

	maxLanes     = 5000 // recorded
	maxLaneSteps = 60

	maxNodeLogFiles = 60
	maxNodeLogBytes = 512 << 10

	requestTimeout   = 10 * time.Second
	parallelRequests = 8
)
