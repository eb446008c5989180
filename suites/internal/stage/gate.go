package stage

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// promptAnswer is what a request takes at most while the machine has time to spare.
	promptAnswer = 20 * time.Millisecond
	// promptInARow keeps one lucky answer from opening the gate.
	promptInARow = 3
	// longestTurn keeps the tests going on a machine that is never that quick.
	longestTurn = 2 * time.Second
)

var gate sync.Mutex

// awaitTurn lets tests begin one by one, each once the API server answers promptly. A hundred that begin
// together make every request take seconds on two cores, which eats the deadlines that they test.
func (s *Stage) awaitTurn() {
	s.T.Helper()
	gate.Lock()
	defer gate.Unlock()
	for prompt, began := 0, time.Now(); prompt < promptInARow && time.Since(began) < longestTurn; {
		time.Sleep(promptAnswer)
		asked := time.Now()
		_, err := s.Client.CoreV1().Namespaces().Get(s.Ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		s.Must(err)
		if prompt++; time.Since(asked) > promptAnswer {
			prompt = 0
		}
	}
}
