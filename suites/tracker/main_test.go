// Package tracker_test checks the Tracker through the public API, against real controllers.
package tracker_test

import (
	"testing"
	"time"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kwok"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

func TestMain(m *testing.M) { stage.Main(m, kwok.Provider{}, "../conformance/testdata/crds.yaml") }

type (
	options = checker.TrackOptions
	counts  = tracking.Counts
)

// short is an OperationTimeout that a test means to run into. Only what is up already can be sure to beat it.
const short = 3 * time.Second

func track(s *stage.Stage, opts options) tracking.Tracker {
	s.T.Helper()
	return tracking.Start(s, s.Cluster, opts)
}

func proxyOf(s *stage.Stage) *faultproxy.Proxy { return faultproxy.Start(s.T, s.Cluster.Config()) }
