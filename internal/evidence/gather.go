package evidence

// This file reads the cluster after a failure. It goes by the API server and the pod cache, never by a verdict, so that
// it works for a target that cannot be judged. A request that fails becomes a note, and the others go on.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/wait"
)

// workloadResources are listed in each of the spec's namespaces.
var workloadResources = []conn.Resource{
	conn.Deployments, conn.StatefulSets, conn.DaemonSets, conn.ReplicaSets, conn.ReplicationControllers, conn.CronJobs, conn.Jobs,
}

// apiObject is a typed or an unstructured object.
type apiObject interface {
	runtime.Object
	metav1.Object
}

// CheckTarget returns an error unless target may go in [Subject.Named].
func CheckTarget(target any) error {
	if address, ok := conn.AddressOf(target); ok && address != (conn.Address{}) {
		return nil
	}
	if object, ok := target.(apiObject); ok {
		if v := reflect.ValueOf(object); v.Kind() != reflect.Pointer || !v.IsNil() {
			return nil
		}
	}
	return fmt.Errorf("this %T names nothing: pass kube.Ref, kube.Selector or a pointer to an object", target)
}

// clusterState is what the API server says of a subject now.
type clusterState struct {
	folder  *Folder
	cluster *podcache.Cluster

	mu      sync.Mutex
	objects map[types.UID]*unstructured.Unstructured
	pods    map[types.UID]*corev1.Pod
	named   map[types.UID]bool
	// whole has the namespaces that are covered with all that is in them.
	whole  sets.Set[string]
	events []corev1.Event
	// eventsUnread is set if those of some namespace could not be read.
	eventsUnread bool
	nodes        map[string]*corev1.Node
	related      []relatedObject
	// leaders are the pods that hold a Lease.
	leaders sets.Set[types.UID]
	// namedAddresses are the names of the suite's own targets.
	namedAddresses []types.NamespacedName
}

func (s *clusterState) clock() clock { return clock{s.cluster.Skew()} }

func gather(ctx context.Context, f *Folder, subject Subject) *clusterState {
	s := &clusterState{
		folder: f, cluster: subject.Cluster, named: map[types.UID]bool{}, whole: sets.New[string](), leaders: sets.New[types.UID](),
		objects: map[types.UID]*unstructured.Unstructured{}, pods: map[types.UID]*corev1.Pod{}, nodes: map[string]*corev1.Node{},
	}
	var requests []request
	for _, namespace := range atMost(f, subject.namespaces, maxNamespaces, "namespaces are covered") {
		requests = append(requests, request{"namespace " + namespace, func(ctx context.Context) error { return s.addNamespace(ctx, namespace, false) }})
	}
	withEvents := sets.New[string]()
	cover := func(target conn.Address, named bool) {
		withEvents.Insert(target.Namespace)
		requests = append(requests, request{target.String(), func(ctx context.Context) error { return s.addTarget(ctx, target, named) }})
	}
	for _, named := range subject.Named {
		if target, err := s.targetOf(named); err != nil {
			f.note("A target of WithEvidenceFrom is left out: %v", err)
		} else {
			cover(target, true)
			s.namedAddresses = append(s.namedAddresses, types.NamespacedName{Namespace: target.Namespace, Name: target.Name})
		}
	}
	for _, target := range subject.targets {
		cover(target, false)
	}
	f.runAll(ctx, append(requests, request{"nodes", s.addNodes}))

	requests = nil
	read := slices.Collect(maps.Values(s.pods))
	for _, pod := range atMost(f, subject.failed, maxYAMLPods, "failed pods were looked up") {
		if !slices.ContainsFunc(read, func(p *corev1.Pod) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name }) {
			requests = append(requests, request{"pod " + pod.Name, func(ctx context.Context) error { return s.addPod(ctx, pod.Namespace, pod.Name) }})
		}
	}
	f.runAll(ctx, requests)

	requests = nil
	var related []request
	for _, pod := range s.pods {
		withEvents.Insert(pod.Namespace)
	}
	for _, namespace := range atMost(f, sets.List(withEvents.Union(s.whole).Delete("")), 2*maxNamespaces, "namespaces' events were read") {
		requests = append(requests, request{"the events of " + namespace, func(ctx context.Context) error { return s.addEvents(ctx, namespace, subject) }})
		related = append(related, s.relatedRequests(namespace)...)
	}
	f.runAll(ctx, append(requests, related...))
	return s
}

func (s *clusterState) targetOf(named any) (conn.Address, error) {
	object, ok := named.(apiObject)
	if !ok {
		target, _ := conn.AddressOf(named)
		return target, CheckTarget(named)
	}
	kind, err := s.cluster.KindOf(object)
	return conn.Address{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}, err
}

// addTarget reads the object that an address names, and its pods. It has the pods even if it cannot have the object.
func (s *clusterState) addTarget(ctx context.Context, address conn.Address, named bool) error {
	if address.BySelector {
		return s.addPodsOf(ctx, address, named)
	}
	resource, err := s.cluster.Resolve(ctx, address)
	switch {
	case err != nil:
		return err
	case resource.Group == "" && resource.Resource == "secrets":
		return errors.New("the evidence never holds a Secret")
	case resource.Group == "" && resource.Resource == "namespaces":
		return s.addNamespace(ctx, address.Name, named)
	}
	object, err := s.cluster.Dynamic().Resource(resource.GroupVersionResource).Namespace(resource.Scope(address.Namespace)).
		Get(ctx, address.Name, metav1.GetOptions{})
	if err == nil && resource != conn.Pods {
		s.addObjects(*object)
	}
	if apierrors.IsNotFound(err) && address.UID != "" {
		err = nil // it was deleted, and its pods may be what the failure is about
	}
	if apierrors.IsNotFound(err) || !conn.MayOwnPods(resource.GroupKind()) {
		return err
	}
	return errors.Join(err, s.addPodsOf(ctx, address, named))
}

// addPodsOf judges nothing and tells no observer, so it serves for a target that no wait can judge.
func (s *clusterState) addPodsOf(ctx context.Context, address conn.Address, named bool) error {
	pods, err := wait.Pods(ctx, s.cluster, conn.Name(address))
	s.addPods(pods, named)
	return err
}

func (s *clusterState) addNamespace(ctx context.Context, namespace string, named bool) error {
	s.mu.Lock()
	s.whole.Insert(namespace)
	s.mu.Unlock()
	pods, err := s.cluster.Client().CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{Limit: maxListed})
	if err != nil {
		return err
	}
	s.noteIfCut(pods, maxListed, "pods", namespace)
	s.addPods(pods.Items, named)
	for _, resource := range workloadResources {
		list, err := s.cluster.Dynamic().Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: maxTargets})
		if apierrors.IsForbidden(err) {
			continue // a narrow Role grants only the kinds that the suite uses
		} else if err != nil {
			return err
		}
		s.noteIfCut(list, maxTargets, resource.Resource, namespace)
		s.addObjects(list.Items...)
	}
	return nil
}

func (s *clusterState) addPod(ctx context.Context, namespace, name string) error {
	pod, err := s.cluster.Client().CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		s.addPods([]corev1.Pod{*pod}, false)
	}
	return err
}

func (s *clusterState) noteIfCut(list metav1.ListInterface, limit int, what, namespace string) {
	if list.GetContinue() != "" {
		s.folder.note("Only the first %d %s of namespace %s were read.", limit, what, namespace)
	}
}

func (s *clusterState) addPods(pods []corev1.Pod, named bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, pod := range pods {
		s.pods[pod.UID] = &pods[i]
		s.named[pod.UID] = s.named[pod.UID] || named
	}
}

func (s *clusterState) addObjects(objects ...unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range objects {
		s.objects[objects[i].GetUID()] = &objects[i]
	}
}

// addFollowed adds the custom objects that no request has read, as their watches last showed them.
func (s *clusterState) addFollowed(lives []*objectLife) {
	for _, life := range lives {
		object := unstructured.Unstructured{Object: life.decoded[len(life.decoded)-1]}
		isCustom := !conn.BuiltInGroup(object.GroupVersionKind().Group)
		if isCustom && life.deleted.IsZero() && s.objects[life.uid] == nil {
			s.addObjects(object)
		}
	}
}

func (s *clusterState) addNodes(ctx context.Context) error {
	nodes, err := s.cluster.Client().CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: maxListed})
	if err != nil {
		return err
	}
	// No other request touches the nodes.
	for i, node := range nodes.Items {
		s.nodes[node.Name] = &nodes.Items[i]
	}
	return nil
}
