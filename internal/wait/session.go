package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// The ways in which a wait ends without success. The first three are verdicts; the others are failures to observe.
var (
	ErrTimedOut  = errors.New("timed out")
	ErrGaveUp    = errors.New("gave up")
	ErrNotNow    = errors.New("not now")
	ErrNeverSeen = errors.New("not found")
	ErrNoAnswer  = errors.New("no usable answer from the API server in time")
	ErrGap       = errors.New("there was a gap in the watch of its pods or its status, so a change may have been missed")
)

// Reach is what a session looks at.
type Reach int

// The reaches of a session.
const (
	Workload  Reach = iota // a workload and its pods
	Object                 // any one object, and no pods
	AnyTarget              // any target, with its pods if it may have some
)

// Options configure a session.
type Options struct {
	Reach    Reach
	Criteria verdict.Criteria
	// Timeout is the cluster's default if zero, and unlimited if negative.
	Timeout time.Duration
	// Extra is added to the default timeout, for a goal that has to last.
	Extra time.Duration
	// Once answers from one reading, and never waits.
	Once bool
	// AllowNone lets a selector stand for no pods, though it has never been seen to match one.
	AllowNone bool
	OnChange  func(workload.State)
	Observer  Observer
}

// Session observes one target, for one goroutine at a time.
type Session struct {
	conn    *podcache.Cluster
	options Options
	address conn.Address
	passed  runtime.Object
	scope   podcache.Scope
	cache   *podcache.Cache
	ctx     context.Context
	cancel  context.CancelFunc
	report  *reporter
	witness *diagnosis.Witness
	wake    chan struct{}

	began, deadline time.Time
	root            *verdict.Controller
	object          metav1.Object
	replaced        bool
	state           verdict.State
	judgedFrom      verdict.Snapshot
	// judgedAt is when the state was judged, and judgingTook how long that took.
	judgedAt    time.Time
	judgingTook time.Duration
	// podsFresh is set while the pods come from a list that was read after the controllers.
	podsFresh bool
	// before is what the connection remembered of the target at the start, and seen that with all that has come since.
	before, seen podcache.History
	// firstTrouble is kept since it may have given way to its consequences.
	firstTrouble workload.Cause
	// matched is set once a selector is known to have matched something.
	matched bool
}

// Open reads the target's present state. The caller closes the session.
func Open(ctx context.Context, cluster *podcache.Cluster, target any, options Options) (*Session, error) {
	s, err := open(ctx, cluster, target, options)
	if err != nil {
		return nil, err
	}
	if err := s.judge(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// open fills the cache, and judges nothing yet.
func open(ctx context.Context, cluster *podcache.Cluster, target any, options Options) (*Session, error) {
	if cluster == nil {
		return nil, ErrNoCluster
	}
	if err := options.Criteria.Validate(); err != nil {
		return nil, err
	}
	s := &Session{conn: cluster, options: options, began: time.Now(), wake: make(chan struct{}, 1)}
	var err error
	s.address, s.passed, err = addressOf(s.conn.Conn, target)
	if err != nil {
		return nil, err
	}
	if options.Timeout == 0 {
		s.options.Timeout = s.conn.Timeout() + max(0, options.Extra)
	}
	s.Restart()
	s.ctx, s.cancel = s.conn.Bind(ctx)
	s.witness = diagnosis.NewWitness(s.ctx, s.conn)
	if err := s.load(); err != nil {
		s.end()
		return nil, err
	}
	return s, nil
}

func (s *Session) load() error {
	ctx, cancel := s.readContext()
	defer cancel()
	var err error
	s.scope, err = scopeOf(ctx, s.conn.Conn, &s.address, s.options.Reach)
	if err != nil {
		return err
	}
	s.report = newReporter(s.conn, s.address, s.options)
	if !s.address.BySelector {
		s.root = &verdict.Controller{Kind: s.scope.Root.Kind, Namespace: s.address.Namespace, Name: s.address.Name, UID: s.address.UID, Gone: true}
	}
	s.cache = podcache.New(s.ctx, s.conn, s.scope, podcache.Listener{Root: s.takeRoot, Crashed: s.witness.Crashed})
	s.podsFresh, err = s.cache.Load(ctx)
	if err != nil {
		return s.cannotObserve(err)
	}
	return s.recall(ctx)
}

// Close blocks until the session's watches have ended.
func (s *Session) Close() {
	s.remember()
	s.end()
}

func (s *Session) end() {
	s.witness.Wait()
	s.cancel()
	if s.cache != nil {
		s.cache.Close()
	}
	if s.report != nil {
		s.report.close()
	}
}

// Restart gives the session its whole timeout again, from now.
func (s *Session) Restart() {
	if s.options.Timeout > 0 && !s.options.Once {
		s.deadline = time.Now().Add(s.options.Timeout)
	}
}

// Context ends with the session.
func (s *Session) Context() context.Context { return s.ctx }

// Conn returns the session's cluster.
func (s *Session) Conn() *conn.Conn { return s.conn.Conn }

// State returns the latest state.
func (s *Session) State() verdict.State { return s.state }

// Object returns the live object, or nil while there is none. It must not be changed.
func (s *Session) Object() metav1.Object { return s.object }

// Passed returns the object that named the target, or nil.
func (s *Session) Passed() runtime.Object { return s.passed }

// Address returns what the target names, with its kind resolved.
func (s *Session) Address() conn.Address { return s.address }

// Waits reports whether the session may wait, rather than answer from one reading.
func (s *Session) Waits() bool { return !s.options.Once }

// Elapsed returns the time since the session was opened.
func (s *Session) Elapsed() time.Duration { return time.Since(s.began) }

// takeRoot follows the object that the target names: by UID if it has one, and else by name.
func (s *Session) takeRoot(record *verdict.Controller, object metav1.Object) {
	switch {
	case record.Name != s.address.Name:
	case record.UID == s.root.UID:
		s.root, s.object = record, object
	case s.address.UID == "" && !record.Gone:
		s.root, s.object = record, object
		s.seen = podcache.History{Pods: map[string]bool{}} // what was seen so far was a namesake's
	case !record.Gone:
		s.replaced = true
	}
}

func (s *Session) snapshot() verdict.Snapshot {
	snapshot := s.cache.Everything()
	snapshot.Root, snapshot.Selector, snapshot.Subject = s.root, s.scope.Selector, s.address.String()
	snapshot.Pinned, snapshot.Replaced, snapshot.Now = s.address.UID != "", s.replaced, s.judgedAt
	snapshot.Owned, snapshot.HadPods = s.seen.Controllers, s.seen.HadPods
	return snapshot
}

func (s *Session) judge() error {
	s.judgedAt = time.Now()
	state := verdict.State{State: workload.State{Subject: s.address.String(), Exists: s.object != nil, Observed: true}}
	if !s.scope.ObjectOnly || s.object == nil {
		snapshot := s.snapshot()
		var err error
		state, err = verdict.Judge(snapshot, s.options.Criteria)
		if err != nil {
			return err
		}
		s.judgedFrom = snapshot
	}
	s.note(state)
	if trouble, found := state.Trouble(); found && s.firstTrouble.Reason == "" {
		s.firstTrouble = trouble
		s.firstTrouble.Message = fmt.Sprintf("first, after %s: %s", text.Duration(s.Elapsed()), trouble.Message)
	}
	s.state = state
	s.judgingTook = time.Since(s.judgedAt)
	s.report.observe(state.State, s.scope.ObjectOnly)
	return nil
}

const (
	// lastReadLimit is the least time that a reading gets, however near the deadline is.
	lastReadLimit = 5 * time.Second
	// openReadLimit is for each reading of a session with no deadline to draw on. A busy API server may queue a request for 15s.
	openReadLimit = 20 * time.Second
)

func (s *Session) readContext() (context.Context, context.CancelFunc) {
	if s.options.Timeout < 0 && !s.options.Once {
		return context.WithCancel(s.ctx)
	}
	limit := lastReadLimit
	// The longer limit is for a slow server, not for waiting out a known outage.
	if s.deadline.IsZero() && (s.cache == nil || s.cache.Broken() == nil) {
		limit = openReadLimit
	}
	return context.WithTimeoutCause(s.ctx, max(limit, time.Until(s.deadline)), ErrNoAnswer)
}

// cannotObserve adds any outage and what was last seen to an error, so that it hides neither the cluster's trouble nor the workload's.
func (s *Session) cannotObserve(err error) error {
	err = s.cache.WithOutage(err)
	if s.judgedAt.IsZero() || s.scope.ObjectOnly {
		return fmt.Errorf("cannot observe %s: %w", s.address, err)
	}
	return fmt.Errorf("cannot observe %s: %w\nlast seen: %s%s", s.address, err, s.state.Summary(), s.state.Details())
}
