package evidence

// This file reads what lies around the covered pods: their Services, EndpointSlices, Leases and claims.

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// relatedObject is a document of a YAML file.
type relatedObject struct {
	file string
	apiObject
	// comment says what masking would hide.
	comment string
}

// relatedRequests keep all objects of a namespace that is covered whole, and elsewhere those of the covered pods.
// They only read s.pods, which must not change meanwhile.
func (s *clusterState) relatedRequests(namespace string) []request {
	var pods []*corev1.Pod
	for _, pod := range s.pods {
		if pod.Namespace == namespace {
			pods = append(pods, pod)
		}
	}
	if len(pods) == 0 && !s.whole.Has(namespace) {
		return nil
	}
	r := relatedReader{s, namespace, pods, s.whole.Has(namespace)}
	return []request{
		{"the Services of " + namespace, r.addServices}, {"the Leases of " + namespace, r.addLeases}, {"the claims of " + namespace, r.addClaims},
	}
}

type relatedReader struct {
	*clusterState
	namespace string
	covered   []*corev1.Pod
	all       bool
}

var relatedOptions = metav1.ListOptions{Limit: maxRelated}

func (r relatedReader) add(file string, object apiObject, comment string) {
	kind, _ := r.cluster.KindOf(object) // it is built in
	object.GetObjectKind().SetGroupVersionKind(kind)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.related = append(r.related, relatedObject{file, object, comment})
}

func (r relatedReader) addServices(ctx context.Context) error {
	services, err := r.cluster.Client().CoreV1().Services(r.namespace).List(ctx, relatedOptions)
	if err != nil {
		return err
	}
	r.noteIfCut(services, maxRelated, "Services", r.namespace)
	var names []string
	for i, service := range services.Items {
		selects := func(pod *corev1.Pod) bool {
			return labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
		}
		if r.all || len(service.Spec.Selector) > 0 && slices.ContainsFunc(r.covered, selects) {
			names = append(names, service.Name)
			r.add("services", &services.Items[i], "")
		}
	}
	if len(names) == 0 {
		return nil
	}
	endpoints, err := r.cluster.Client().DiscoveryV1().EndpointSlices(r.namespace).List(ctx, relatedOptions)
	if err != nil {
		return err
	}
	r.noteIfCut(endpoints, maxRelated, "EndpointSlices", r.namespace)
	for i, slice := range endpoints.Items {
		if r.all || slices.Contains(names, slice.Labels[discoveryv1.LabelServiceName]) {
			r.add("services", &endpoints.Items[i], "")
		}
	}
	return nil
}

func (r relatedReader) addClaims(ctx context.Context) error {
	var used []string
	for _, pod := range r.covered {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				used = append(used, volume.PersistentVolumeClaim.ClaimName)
			} else if volume.Ephemeral != nil {
				used = append(used, pod.Name+"-"+volume.Name)
			}
		}
	}
	if len(used) == 0 && !r.all {
		return nil
	}
	claims, err := r.cluster.Client().CoreV1().PersistentVolumeClaims(r.namespace).List(ctx, relatedOptions)
	if err != nil {
		return err
	}
	r.noteIfCut(claims, maxRelated, "claims", r.namespace)
	for i, claim := range claims.Items {
		if r.all || slices.Contains(used, claim.Name) {
			r.add("claims", &claims.Items[i], "")
		}
	}
	return nil
}

func (r relatedReader) addLeases(ctx context.Context) error {
	leases, err := r.cluster.Client().CoordinationV1().Leases(r.namespace).List(ctx, relatedOptions)
	if err != nil {
		return err
	}
	r.noteIfCut(leases, maxRelated, "Leases", r.namespace)
	for i, lease := range leases.Items {
		// A holder is a pod's name, to which controller-runtime adds "_" and a UUID.
		holder, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
		pod := slices.IndexFunc(r.covered, func(pod *corev1.Pod) bool { return pod.Name == holder })
		switch {
		case pod >= 0 && r.hasExpired(lease.Spec):
			r.add("leases", &leases.Items[i], "expired; last held by pod "+holder)
		case pod >= 0:
			r.add("leases", &leases.Items[i], "held by pod "+holder)
			r.mu.Lock()
			r.leaders.Insert(r.covered[pod].UID)
			r.mu.Unlock()
		case r.all:
			r.add("leases", &leases.Items[i], "")
		}
	}
	return nil
}

func (r relatedReader) hasExpired(lease coordinationv1.LeaseSpec) bool {
	if lease.RenewTime == nil || lease.LeaseDurationSeconds == nil {
		return false
	}
	return time.Since(r.clock().local(lease.RenewTime.Time)) > time.Duration(*lease.LeaseDurationSeconds)*time.Second
}
