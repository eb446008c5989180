package text

import "testing"

// Forget empties the registry when the test ends, and turns masking on again.
func Forget(t testing.TB) {
	t.Cleanup(func() {
		for _, file := range concealed.files {
			if err := file.Close(); err != nil {
				t.Error(err)
			}
		}
		concealed = registry{values: map[string]bool{}, files: map[string]*sharedFile{}}
		unmaskAsked.Store(false)
		unmaskRefused.Store(false)
	})
}
