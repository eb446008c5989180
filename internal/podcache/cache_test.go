package podcache_test

import (
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// world is a cache that watches a server in memory.
type world struct {
	Gomega
	*podcache.Cache
	t       *testing.T
	api     *fakeapi.Server
	cluster *podcache.Cluster
	root    *verdict.Controller
}

func watching(t *testing.T, resource string, objects []fakeapi.Object, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{Gomega: NewWithT(t), t: t, api: fakeapi.New(objects...)}
		connected, err := kube.Connect(w.api.Config())
		w.Expect(err).NotTo(HaveOccurred())
		w.cluster = podcache.ClusterOf(connected)
		kind, err := w.cluster.Resolve(t.Context(), conn.Address{Resource: resource})
		w.Expect(err).NotTo(HaveOccurred())
		name := objects[0].GetName()
		w.Cache = podcache.New(t.Context(), w.cluster, podcache.Scope{Root: kind, Namespace: fakeapi.Namespace, Name: name}, podcache.Listener{
			Root: func(record *verdict.Controller, _ metav1.Object) {
				if record.Name == name {
					w.root = record
				}
			},
		})
		defer w.Close()
		w.Expect(w.Load(t.Context())).Error().NotTo(HaveOccurred())
		w.Watch()
		test(w)
	})
}

// drain applies all that the watches have brought, and reports whether there was a gap.
func (w *world) drain() (gap bool) {
	for synctest.Wait(); len(w.Updates()) > 0; synctest.Wait() {
		missed, err := w.Apply(w.t.Context(), <-w.Updates())
		w.Expect(err).NotTo(HaveOccurred())
		gap = gap || missed
	}
	return gap
}

func (w *world) pods() []*verdict.Pod { return verdict.PodsOf(w.Below(w.root, true)) }

func TestADeletedOwnerIsKeptForAsLongAsItsPods(t *testing.T) {
	web := fakeapi.Web(2)
	watching(t, "deploy", web, func(w *world) {
		w.Expect(w.Tally(w.root.UID)).To(Equal(podcache.Tally{Ready: 2}))
		w.api.Delete(web[:3]...)
		w.Expect(w.drain()).To(BeFalse())
		w.Expect(w.pods()).To(HaveLen(1))

		w.api.Delete(web[3])
		w.drain()
		w.Expect(w.Everything().Controllers).To(BeEmpty())
		w.Expect(w.Everything().Pods).To(BeEmpty())
	})
}

func TestAWatchThatExpiredIsAGap(t *testing.T) {
	web := fakeapi.Web(2)
	watching(t, "deploy", web, func(w *world) {
		w.drain()
		w.api.Expire(func() { w.api.Delete(web[3]) })
		w.Eventually(w.drain).Should(BeTrue())
		w.Expect(w.pods()).To(HaveLen(1))
	})
}

func TestAPodWithTwoOwnersBelongsToBoth(t *testing.T) {
	first, second := fakeapi.Widget("first", nil, nil, nil), fakeapi.Widget("second", nil, nil, nil)
	shared := fakeapi.With(fakeapi.Pod(second, "a"), func(pod *corev1.Pod) {
		pod.OwnerReferences = append(pod.OwnerReferences,
			metav1.OwnerReference{APIVersion: first.GetAPIVersion(), Kind: first.GetKind(), Name: "first", UID: first.GetUID()})
	})
	watching(t, "widgets", []fakeapi.Object{first, second, shared}, func(w *world) {
		w.Expect(w.pods()).To(HaveLen(1))

		w.api.Put(fakeapi.Pod(second, "a"))
		w.drain()
		w.Expect(w.pods()).To(BeEmpty())
	})
}

func TestTheConnectionRemembersLabelsAndCrashes(t *testing.T) {
	set := fakeapi.ReplicaSet(nil, "v1", 1)
	crashed := fakeapi.Pod(set, "a", fakeapi.CrashLooping(1))
	watching(t, "rs", []fakeapi.Object{set, crashed}, func(w *world) {
		w.api.Put(crashed)
		w.api.Delete(crashed)
		w.drain()
		w.Expect(w.Everything().Crashes).To(ConsistOf(HaveField("Pod", crashed.Name)))
		web, typo := labels.SelectorFromSet(labels.Set{"app": "web"}), labels.SelectorFromSet(labels.Set{"app": "wbe"})
		w.Expect(w.cluster.HasMatched(fakeapi.Namespace, web)).To(BeTrue())
		w.Expect(w.cluster.HasMatched(fakeapi.Namespace, typo)).To(BeFalse())
		w.Expect(w.cluster.HasMatched("other", web)).To(BeFalse())
	})
}
