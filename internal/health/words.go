package health

import (
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/allpods/allpods/internal/text"
)

// tone is what a word or a phrase says of a workload. Of several in one phrase, the highest decides.
type tone int

const (
	neutral tone = iota
	good         // up, or done
	idle         // stopped on purpose
	busy         // on its way
	bad          // broken
)

// The vocabulary of statuses. A good word with "un", "in", "dis" or "non" before it is bad, and needs no entry.
var (
	// doneWords end the work that the word before them names, as in "UpgradeComplete".
	doneWords = setOf(`complete completed done finished succeeded success successful successfully resolved recovered cleared`)
	goodWords = setOf(`ready available healthy health running active up ok okay green online alive live normal stable steady
		operational reachable responsive serving synced sync synchronized reconciled converged consistent valid validated verified
		accepted admitted approved authorized authenticated established programmed initialized installed deployed provisioned
		created applied configured connected bound attached scheduled schedulable started launched registered issued published
		released promoted updated upgraded satisfied sufficient supported compatible found met passed`)
	idleWords = setOf(`paused suspended stopped halted hibernated hibernation sleeping asleep shutdown inactive`)
	busyWords = setOf(`progressing progress inprogress pending waiting wait awaiting queued ongoing underway transitioning
		reconciling processing syncing synchronizing applying changing creating provisioning initializing initialising init
		bootstrapping preparing starting launching installing deploying configuring reconfiguring building issuing
		updating upgrading rolling migrating promoting restarting scaling resizing rebalancing recovering restoring retrying
		draining stopping suspending resuming deleting terminating finalizing uninstalling`)
	badWords = setOf(`fail fails failed failing failure failures error errors errored err fault faulted faulty fatal critical
		degraded stalled stuck blocked broken impaired crash crashed crashing crashloop backoff oom panic exception problem problems
		down offline dead lost missing red yellow unknown partial partially outdated stale drifted expired exceeded exhausted
		timeout timed abort aborted cancelled canceled rejected refused denied forbidden revoked conflict conflicted mismatch
		misconfigured corrupt corrupted bad unable cannot evicted killed terminated deleted rollback notready outofsync orphan orphaned
		violation violations warn`)
	// optionalWords follow "not" where something is off by choice.
	optionalWords = setOf(`required needed applicable enabled requested used specified set defined managed`)
	negations     = setOf(`not no non never without`)
	// steadyWords end in "ing", and name what a workload does for as long as it is up.
	steadyWords = setOf(`running serving listening watching monitoring streaming replicating mirroring working operating accepting
		receiving sending consuming producing publishing polling leading following passing existing logging`)
)

func setOf(words string) sets.Set[string] { return sets.New(strings.Fields(words)...) }

// wordsOf splits "TLSNotReady", "NOT_READY" or "not ready" into words in lower case.
func wordsOf(phrase string) []string {
	var words []string
	for _, run := range strings.FieldsFunc(phrase, func(r rune) bool { return !unicode.IsLetter(r) }) {
		letters, start := []rune(run), 0
		for i := 1; i < len(letters); i++ {
			afterLower := unicode.IsLower(letters[i-1])
			beforeLower := i+1 < len(letters) && unicode.IsLower(letters[i+1])
			if unicode.IsUpper(letters[i]) && (afterLower || beforeLower) {
				words = append(words, strings.ToLower(string(letters[start:i])))
				start = i
			}
		}
		words = append(words, strings.ToLower(string(letters[start:])))
	}
	return words
}

func toneOfWord(word string) tone {
	switch {
	case badWords.Has(word):
		return bad
	case busyWords.Has(word):
		return busy
	case idleWords.Has(word):
		return idle
	case goodWords.Has(word) || doneWords.Has(word):
		return good
	}
	for _, prefix := range []string{"un", "in", "dis", "non"} {
		if rest, found := strings.CutPrefix(word, prefix); found && (goodWords.Has(rest) || doneWords.Has(rest)) && rest != "sync" {
			return bad
		}
	}
	return neutral
}

// toneOf reads a phrase. It knows negations ("NotReady", "NoErrors", "DegradedFalse", "OutOfSync"),
// and work that is over ("ScalingComplete").
func toneOf(words []string) tone {
	highest, negated := neutral, false
	for i, word := range words {
		next := ""
		if i+1 < len(words) {
			next = words[i+1]
		}
		t := toneOfWord(word)
		switch {
		case negations.Has(word) || word == "out" && next == "of":
			negated = true
			continue
		case negated && optionalWords.Has(word):
			negated = false
		case t == neutral:
		case word == "down" && i > 0 && strings.HasPrefix(words[i-1], "scal"):
			t = neutral
		case negated || next == "false" || next == "free":
			negated, t = false, opposite(t)
		case t == busy && doneWords.Has(next), t == bad && slices.Contains([]string{"resolved", "recovered", "cleared"}, next):
			t = good
		}
		highest = max(highest, t)
	}
	return highest
}

func opposite(t tone) tone {
	if t == good {
		return bad
	}
	return good
}

func lastOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// clip keeps a message readable, whatever a controller has written.
func clip(words string) string {
	const longest = 400
	if len(words) <= longest {
		return words
	}
	words = text.Mask(words) // half a credential would not be recognised
	return strings.ToValidUTF8(words[:min(len(words), longest)], "") + "..."
}
