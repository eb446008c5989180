package stage

import (
	"sync"
	"testing"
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
func awaitTurn(t *testing.T) {
	t.Helper()
	gate.Lock()
	defer gate.Unlock()
	for prompt, began := 0, time.Now(); prompt < promptInARow && time.Since(began) < longestTurn; {
		time.Sleep(promptAnswer)
		asked := time.Now()
		if _, err := shared.Client().CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{}); err != nil {
			t.Fatal(err)
		}
		if prompt++; time.Since(asked) > promptAnswer {
			prompt = 0
		}
	}
}
