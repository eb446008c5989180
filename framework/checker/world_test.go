package checker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
)

// world plays a user, the controllers and the kubelets of one workload, one write at a time in random order.
// After each write it records the truth, by rules of its own that share nothing with the library.
type world struct {
	api    *fakeapi.Server
	random *rand.Rand
	player workloadPlayer
	// resource and options are what a user would need to name the workload, and to teach its kind.
	resource string
	options  []kube.Option

	mu      sync.Mutex
	pods    []*corev1.Pod
	created int
	truth   []moment
	over    bool
}

// workloadPlayer is the part of a world that depends on the kind.
type workloadPlayer interface {
	// edit disturbs the object itself.
	edit()
	// dueWrites returns each write that a controller could make now.
	dueWrites() []func()
	isRunning() bool
	// saysUnwell reports whether its own status says that it is not ready.
	saysUnwell() bool
}

// moment is the truth from one write until the next.
type moment struct {
	at time.Time
	// running is the verdict. settled means that no controller or kubelet has anything left to write.
	running, settled bool
	// serving names the pods that are ready and not terminating. intact means that all are, and that its status is not against it.
	serving []string
	intact  bool
}

// GomegaString keeps the history in a failure's message to a line a moment.
func (m moment) GomegaString() string {
	return fmt.Sprintf("at %s: running %t, intact %t, serving %v", m.at.Sub(fakeapi.Epoch), m.running, m.intact, m.serving)
}

// disturbedSteps is how long a history is, before it is left to settle.
const disturbedSteps = 150

func newWorld(seed uint64, play func(*world) workloadPlayer) *world {
	w := &world{api: fakeapi.New(), random: rand.New(rand.NewPCG(seed, 0)), truth: []moment{{at: time.Now()}}}
	w.player = play(w)
	return w
}

func (w *world) target() kube.Target { return kube.Ref(w.resource, fakeapi.Namespace, "web") }

// since returns the moments from then until now. The first is cut to begin then.
func (w *world) since(then time.Time) []moment {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := len(w.truth) - 1
	for w.truth[first].at.After(then) {
		first--
	}
	moments := slices.Clone(w.truth[first:])
	moments[0].at = then
	return moments
}

func (w *world) isOver() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.over
}

// live disturbs the workload for a while, and then lets it settle.
func (w *world) live() {
	for step := 0; !w.isOver(); step++ {
		time.Sleep(1 + time.Duration(w.random.Int64N(int64(200*time.Millisecond))))
		w.mu.Lock()
		switch due := w.dueWrites(); {
		case step < disturbedSteps && w.random.IntN(6) == 0:
			w.disturb()
		case len(due) > 0:
			due[w.random.IntN(len(due))]()
		default:
			w.over = step >= disturbedSteps
		}
		w.record()
		w.mu.Unlock()
	}
}

func (w *world) dueWrites() []func() { return append(w.player.dueWrites(), w.dueOfKubelets()...) }

func (w *world) record() {
	now := moment{at: time.Now(), running: w.player.isRunning(), settled: len(w.dueWrites()) == 0}
	for _, pod := range w.pods {
		if serving(pod) {
			now.serving = append(now.serving, pod.Name)
		}
	}
	now.intact = len(now.serving) == len(w.pods) && !w.player.saysUnwell()
	w.truth = append(w.truth, now)
}

func serving(p *corev1.Pod) bool {
	return p.DeletionTimestamp == nil && p.Status.ContainerStatuses[0].Ready
}

func (w *world) disturb() {
	what := w.random.IntN(5)
	if what >= 2 || len(w.pods) == 0 {
		w.player.edit()
		return
	}
	pod := w.pods[w.random.IntN(len(w.pods))]
	[]fakeapi.Change{fakeapi.Unready, fakeapi.Terminating}[what](pod)
	w.api.Put(pod)
}

func (w *world) createPod(owner fakeapi.Object, changes ...fakeapi.Change) {
	w.created++
	pod := fakeapi.Pod(owner, fmt.Sprint(w.created), append(changes, fakeapi.Unready)...)
	w.pods = append(w.pods, pod)
	w.api.Put(pod)
}

func (w *world) dueOfKubelets() (due []func()) {
	for i, pod := range w.pods {
		switch {
		case pod.DeletionTimestamp != nil:
			due = append(due, func() {
				w.pods = slices.Delete(w.pods, i, i+1)
				w.api.Delete(pod)
			})
		case !serving(pod):
			due = append(due, func() {
				pod.Status = fakeapi.Pod(nil, "ready").Status
				w.api.Put(pod)
			})
		}
	}
	return due
}
