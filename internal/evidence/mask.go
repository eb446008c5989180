package evidence

import (
	"regexp"
	"strings"

	"github.com/allpods/allpods/internal/text"
)

const (
	mask = "(masked)"
	// secretWord ends the name of a field or a flag that holds a credential, not the name of one that does.
	secretWord = `(?:password|passwd|passphrase|token|secret|credentials?|(?:api|access|secret|private)[-_.]?key)`
)

var (
	// valueLists are fields such as env, extraEnvVars and httpHeaders, in pods and in custom kinds.
	valueLists = regexp.MustCompile(`(?:^env|Env)(?:s|ironment)?(?:Var(?:iable)?s)?$|^httpHeaders$`)
	// copies are annotations that hold a whole object, env values and all.
	copies      = regexp.MustCompile(`(?i)last-?applied|/applied$|/original$`)
	embeddedEnv = regexp.MustCompile(`(?m)"env"\s*:|^\s*(?:- )?env:`)
	secretField = regexp.MustCompile(`(?i)` + secretWord + `$`)
	secretFlag  = regexp.MustCompile(`(?i)^--?[\w.-]*` + secretWord + `$`)
	secretPair  = regexp.MustCompile(`(?i)(` + secretWord + `=)(?:"[^"]*"|'[^']*'|[^\s&]+)`)
	urlPassword = regexp.MustCompile(`(://[^/\s:@]*:)[^/\s@]+@`)
)

// masked returns a copy of the value of a field, without its credentials and with its text made inert.
// It goes by the names of fields, at any depth, since custom kinds embed pod templates anywhere.
func masked(field string, value any) any {
	if valueLists.MatchString(field) {
		return maskedValues(value)
	}
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, item := range value {
			if field == "labels" || field == "matchLabels" {
				copied[key] = masked("", item) // a label called env is no environment
			} else if key != "managedFields" {
				copied[key] = masked(key, item)
			}
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		afterFlag := false
		for i, item := range value {
			words, isText := item.(string)
			if copied[i] = masked("", item); afterFlag && isText && !strings.HasPrefix(words, "--") {
				copied[i] = mask
			}
			afterFlag = secretFlag.MatchString(words)
		}
		return copied
	case string:
		if secretField.MatchString(field) || copies.MatchString(field) || embeddedEnv.MatchString(value) {
			return mask
		}
		return text.Block(urlPassword.ReplaceAllString(secretPair.ReplaceAllString(value, "${1}"+mask), "${1}"+mask+"@"))
	}
	return value
}

// maskedValues keeps the names in a list of {name, value}, a list of NAME=value, or a map.
func maskedValues(value any) any {
	switch value := value.(type) {
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			if entry, ok := item.(map[string]any); ok {
				copied[i] = maskedEntry(entry, "name")
			} else {
				copied[i] = maskedValues(item)
			}
		}
		return copied
	case map[string]any:
		return maskedEntry(value, "")
	case string:
		if name, _, ok := strings.Cut(value, "="); ok {
			return text.Line(name) + "=" + mask
		}
	case nil:
		return nil
	}
	return mask
}

// maskedEntry keeps nameField, and valueFrom, which only refers to a value.
func maskedEntry(entry map[string]any, nameField string) map[string]any {
	copied := make(map[string]any, len(entry))
	for key, item := range entry {
		if key == nameField || key == "valueFrom" {
			copied[key] = masked("", item)
		} else {
			copied[key] = mask
		}
	}
	return copied
}
