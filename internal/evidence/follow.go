package evidence

// This file watches a spec's namespace: its pods, its built-in workloads and its custom objects. All of it runs beside
// the spec, which never waits for it.

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

const (
	// kindsMaxAge is how long one discovery serves new namespaces.
	kindsMaxAge = 10 * time.Second
	// relistAfter is the pause after a list or a watch has failed.
	relistAfter = 2 * time.Second
)

// customKinds is what one cluster serves beside Kubernetes' own kinds. The zero value is ready, and safe to share.
type customKinds struct {
	mu     sync.Mutex
	served []conn.Resource
	read   time.Time
	// used are those that a spec has asserted on, or that have owned something.
	used []schema.GroupKind
}

// all returns the kinds that can be in a namespace, those of the suite first.
func (k *customKinds) all(ctx context.Context, cluster *podcache.Cluster) []conn.Resource {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.read) > kindsMaxAge {
		k.discover(ctx, cluster)
	}
	isUsed := func(r conn.Resource) bool { return slices.Contains(k.used, r.GroupKind()) }
	return slices.SortedStableFunc(slices.Values(k.served), func(a, b conn.Resource) int {
		return trueFirst(isUsed(a), isUsed(b))
	})
}

// find looks again if it must, since a spec may install a kind.
func (k *customKinds) find(ctx context.Context, cluster *podcache.Cluster, kind schema.GroupKind) (conn.Resource, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	isKind := func(r conn.Resource) bool { return r.GroupKind() == kind }
	if !slices.ContainsFunc(k.served, isKind) {
		k.discover(ctx, cluster)
	}
	i := slices.IndexFunc(k.served, isKind)
	if i < 0 {
		return conn.Resource{}, false
	}
	if !slices.Contains(k.used, kind) {
		k.used = append(k.used, kind)
	}
	return k.served[i], true
}

func (k *customKinds) discover(ctx context.Context, cluster *podcache.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if served := cluster.NamespacedResources(ctx); served != nil {
		k.served = slices.Clone(slices.DeleteFunc(served, func(r conn.Resource) bool { return conn.BuiltInGroup(r.Group) }))
		k.read = time.Now()
	}
}

// follower records one namespace until it is stopped.
type follower struct {
	ctx       context.Context
	stop      context.CancelFunc
	cluster   *podcache.Cluster
	kinds     *customKinds
	namespace string
	witness   *diagnosis.Witness
	history   history
	versions  versionStore

	mu sync.Mutex
	// wanted are the custom kinds that something has named, and watched those that have a watch.
	wanted, watched sets.Set[schema.GroupKind]
	kindsLeftOut    bool
}

// follow does not block.
func follow(cluster *podcache.Cluster, kinds *customKinds, namespace string) *follower {
	f := &follower{cluster: cluster, kinds: kinds, namespace: namespace, wanted: sets.New[schema.GroupKind](), watched: sets.New[schema.GroupKind]()}
	f.ctx, f.stop = cluster.Bind(context.Background())
	f.witness = diagnosis.NewWitness(f.ctx, cluster)
	go f.watch(conn.Pods, podStore{f})
	for _, resource := range workloadResources {
		go f.watchObjects(resource)
	}
	go func() {
		custom := kinds.all(f.ctx, cluster)
		f.mu.Lock()
		f.kindsLeftOut = len(custom) > maxKinds
		f.mu.Unlock()
		for _, resource := range custom[:min(len(custom), maxKinds)] {
			go f.watchObjects(resource)
		}
	}()
	return f
}

// copyTo adds what has been recorded to a subject.
func (f *follower) copyTo(subject *Subject) {
	f.history.copyTo(subject)
	f.versions.copyTo(subject)
	subject.witnesses = append(subject.witnesses, f.witness)
	f.mu.Lock()
	defer f.mu.Unlock()
	subject.kindsLeftOut = subject.kindsLeftOut || f.kindsLeftOut
}

// want sees to it that a kind is followed, though it is new or the cluster has too many. It does not block.
func (f *follower) want(kind schema.GroupKind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if kind.Kind == "" || conn.BuiltInGroup(kind.Group) || f.wanted.Has(kind) || f.wanted.Len() == maxKinds {
		return
	}
	f.wanted.Insert(kind)
	go func() {
		if resource, found := f.kinds.find(f.ctx, f.cluster, kind); found {
			f.watchObjects(resource)
		}
	}()
}

func (f *follower) wantOwnersOf(object metav1.Object) {
	for _, owner := range object.GetOwnerReferences() {
		f.want(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	}
}

func (f *follower) watchObjects(resource conn.Resource) {
	f.mu.Lock()
	known := f.watched.Has(resource.GroupKind())
	f.watched.Insert(resource.GroupKind())
	f.mu.Unlock()
	if !known {
		f.watch(resource, &objectStore{versions: &f.versions, resource: resource, saw: f.wantOwnersOf})
	}
}

func (f *follower) watch(resource conn.Resource, store cache.ReflectorStore) {
	if apierrors.IsForbidden(feed(f.ctx, f.cluster.ListWatcher(resource, f.namespace), "", store)) {
		f.versions.deny(resource.Resource)
	}
}

// followOne records a custom object outside the spec's namespaces. It blocks until ctx ends.
func followOne(ctx context.Context, cluster *podcache.Cluster, target conn.Address, versions *versionStore) {
	resource, err := cluster.Resolve(ctx, target)
	if err != nil {
		return // the assertion reports it
	}
	store := &objectStore{versions: versions, resource: resource, outside: true, saw: func(metav1.Object) {}}
	if apierrors.IsForbidden(feed(ctx, cluster.ListWatcher(resource, target.Namespace), "metadata.name="+target.Name, store)) {
		versions.deny(resource.Resource)
	}
}

// feed fills store until ctx ends, or until the server refuses for good, and returns why.
func feed(ctx context.Context, client conn.ListWatcher, fieldSelector string, store cache.ReflectorStore) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	check := func(err error) error {
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
			end(err)
		}
		return err
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = fieldSelector
			list, err := client.List(ctx, options)
			return list, check(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fieldSelector
			events, err := client.Watch(ctx, options)
			return events, check(err)
		},
	}
	reflector := cache.NewReflectorWithOptions(listThenWatch{source}, nil, store, cache.ReflectorOptions{Name: "evidence"})
	for {
		_ = reflector.ListAndWatchWithContext(ctx) // what has not ended ctx may pass
		if !conn.Sleep(ctx, relistAfter) {
			return context.Cause(ctx)
		}
	}
}

// listThenWatch turns off a reflector's streaming list, which would merge a spec's first changes into one.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// podStore lets a reflector write to a history. The witness sees each state too, so that a crash between two waits has
// its log read, and counts against the pod's replacement.
type podStore struct{ *follower }

func (s podStore) Add(object any) error { return s.Update(object) }
func (podStore) Resync() error          { return nil }

func (s podStore) Update(object any) error {
	pod := object.(*corev1.Pod)
	s.witness.Saw(pod)
	s.history.see(verdict.Diagnose(pod, nil, nil), time.Now())
	s.wantOwnersOf(pod)
	return nil
}

func (s podStore) Delete(object any) error {
	pod := object.(*corev1.Pod)
	s.witness.Saw(pod)
	s.history.end(time.Now(), pod.UID)
	return nil
}

func (s podStore) Replace(objects []any, _ string) error {
	gone := s.history.uids()
	for _, object := range objects {
		gone.Delete(object.(*corev1.Pod).UID)
		_ = s.Update(object) // it never fails
	}
	s.history.end(time.Now(), gone.UnsortedList()...)
	return nil
}

// objectStore lets a reflector write one resource to a versionStore.
type objectStore struct {
	versions *versionStore
	resource conn.Resource
	// outside is set outside the spec's namespaces, where an object may be older than the watch.
	outside bool
	saw     func(metav1.Object)
	// present are the objects that it has seen and that are still there.
	present sets.Set[types.UID]
}

func (s *objectStore) Add(object any) error { return s.Update(object) }
func (*objectStore) Resync() error          { return nil }

func (s *objectStore) Update(object any) error {
	s.take(object.(metav1.Object), false)
	return nil
}

func (s *objectStore) take(object metav1.Object, older bool) {
	if s.present.Len() < maxObjects {
		s.present.Insert(object.GetUID())
	}
	s.versions.see(s.resource.Kind, object, older)
	s.saw(object)
}

func (s *objectStore) Delete(object any) error {
	uid := object.(metav1.Object).GetUID()
	s.present.Delete(uid)
	s.versions.end(func(o *followedObject) bool { return o.uid == uid })
	return nil
}

func (s *objectStore) Replace(objects []any, _ string) error {
	before := s.present
	s.present = sets.New[types.UID]()
	for _, object := range objects {
		before.Delete(object.(metav1.Object).GetUID())
		s.take(object.(metav1.Object), s.outside)
	}
	s.versions.end(func(o *followedObject) bool { return before.Has(o.uid) })
	return nil
}
