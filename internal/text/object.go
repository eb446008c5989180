package text

// This file decides what of an object is shown. It is an allow-list: a string is kept only if its place and its
// shape both say that it is harmless. It goes by the names of fields at any depth, and not by kinds, because custom
// kinds embed pod templates and Secrets anywhere.

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// secrecy is why a value is not shown.
type secrecy int

const (
	// freeText is not known to be harmless.
	freeText secrecy = iota
	// inCommand is free text on a command line.
	inCommand
	// private is an env value, a header or a copy of an object: often harmless, and often not.
	private
	// credential lies under a credential's name.
	credential
)

// hider is given each value that is not to be shown, with the name that it goes by, and returns what takes its place.
type hider func(name, value string, why secrecy) string

// place is where a value lies in an object.
type place struct {
	field, parent string
	// secrecy holds for all below the place.
	secrecy secrecy
	// inStatus is set below a status, where messages are written to be read.
	inStatus bool
}

const (
	plainWord = `(?:[a-z]{1,12}|[A-Z]{1,8}|[a-z]{0,12}(?:[A-Z][a-z]{2,11}){1,3})`
	pathWord  = `(?:[a-z]{1,15}|v?\d{1,4}|k8s)`
	plainPath = `(?:/\.?` + pathWord + `(?:[._-]` + pathWord + `){0,3})*/?`
	// longestPlain bounds plain words, so that a phrase of them is not one.
	longestPlain = 16
)

var (
	// valueLists are fields such as env, extraEnvVars and httpHeaders.
	valueLists = regexp.MustCompile(`(?:^env|Env)(?:s|ironment)?(?:Var(?:iable)?s)?$|[hH]eaders$`)
	// copies are annotations that hold a whole object, env values and all.
	copies       = regexp.MustCompile(`(?i)last-?applied|/applied$|/original$`)
	labelMaps    = regexp.MustCompile(`(?:^l|L)abels$|(?:^s|S)elector$`)
	valueFields  = wordSet(`value values val data content default text`)
	nameFields   = wordSet(`name names namespace namespaces ref uid image images finalizers revision node hostname subdomain`)
	systemFields = wordSet(`apiVersion kind apiGroup apiGroups resources resourceVersion imageID containerID serviceAccount topologyKey selector fieldPath`)
	// wordFields hold words that need not be short: ReadWriteOncePod, us-east-1.
	wordFields = wordSet(`kind group type reason status phase state policy class mode modes effect operator strategy profile
		service domain domains package host hosts server address endpoint region zone version repository tag add drop unsatisfiable`)

	plainWords = regexp.MustCompile(`^` + plainWord + `(?:[-_.]` + plainWord + `)?$`)
	// plainShapes are paths, references to variables, and numbers: quantities, times, versions, addresses and schedules.
	plainShapes = regexp.MustCompile(`^(?:` + plainPath + `|\$\(\w+\)|v?(?:\d{0,15}(?:[-+.:,/*% TZ]|[numkKMGTPEhd]i?B?|[num]?s)){0,12}\d{0,15})$`)
	nameShape   = regexp.MustCompile(`^[\w.:/=,\[\]'-]{1,253}(?:@sha\d+:\w+)?$`)
	labelShape  = regexp.MustCompile(`^[\w.-]{0,63}$`)
	urlShape    = regexp.MustCompile(`^([a-z][a-z\d+:]{0,20}://)(?:(\S*)@)?([a-z\d.-]+(?::\d{1,5})?)(/[^\s?#]*)?([?#]\S*)?$`)
	longRun     = regexp.MustCompile(`[A-Za-z\d]{12,}`)
)

// MaskObject returns a copy of an unstructured object that shows only what is known to be harmless: its structure,
// numbers, names, labels, images, references, conditions, programs, flags and short plain words. Its text is inert.
func MaskObject(object map[string]any) map[string]any {
	if !Unmasked() {
		object = walker{hide: func(string, string, secrecy) string { return Masked }}.object(object)
	}
	return inert(object).(map[string]any)
}

// inert passes all text through [Block], and drops managedFields, which are long and say nothing of a failure.
func inert(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, item := range value {
			if key != "managedFields" {
				copied[Block(key)] = inert(item)
			}
		}
		return copied
	case []any:
		return mapList(value, inert)
	case string:
		return Block(value)
	}
	return value
}

func mapList(list []any, change func(any) any) []any {
	copied := make([]any, len(list))
	for i, item := range list {
		copied[i] = change(item)
	}
	return copied
}

// walker copies an object, and asks hide about each value that the allow-list does not keep.
type walker struct{ hide hider }

func (w walker) object(object map[string]any) map[string]any { return w.fields(place{}, object) }

func (w walker) value(at place, value any) any {
	switch value := value.(type) {
	case nil, bool:
		return value
	case map[string]any:
		return w.fields(at, value)
	case []any:
		if at.secrecy == freeText && commandFields.MatchString(at.field) {
			return w.forCommand().command(at, value)
		}
		return mapList(value, func(item any) any { return w.value(at, item) })
	case string:
		return w.text(at, value)
	}
	if at.secrecy == freeText {
		return value
	}
	number := fmt.Sprint(value)
	if float, ok := value.(float64); ok {
		number = strconv.FormatFloat(float, 'f', -1, 64)
	}
	if hidden := w.hide(at.field, number, at.secrecy); hidden != number {
		return hidden
	}
	return value
}

func (w walker) fields(at place, fields map[string]any) map[string]any {
	copied := make(map[string]any, len(fields))
	for i, key := range slices.Sorted(maps.Keys(fields)) {
		shown := key
		// A token may be a key, as in a map from tokens to users.
		if at.secrecy == credential && len(key) > longestPlain && looksRandom(key) && w.hide(at.field, key, credential) != key {
			shown = fmt.Sprint(Masked, i+1)
		}
		copied[shown] = w.value(at.enter(key, fields), fields[key])
	}
	return copied
}

// enter returns the place of a field, given it and its siblings.
func (at place) enter(field string, fields map[string]any) place {
	in := place{field: field, parent: at.field, secrecy: at.secrecy, inStatus: at.inStatus || field == "status"}
	_, isMap := fields[field].(map[string]any)
	name := entryName(fields)
	switch last := lastWord(field); {
	case isSecret(fields) && (field == "data" || field == "stringData"):
		in.field, in.secrecy = secretData, credential
	case at.field == secretData:
	case field == "key" && isReference(at.field, fields):
		in.field, in.secrecy = "name", freeText
	case isMap && (field == "valueFrom" || last == "ref"):
		in.secrecy = freeText
	case name != "" && valueFields.Has(strings.ToLower(field)) && (at.secrecy == private || namesCredential(name)):
		in.field = name // {name: password, value: x} is password: x
		if namesCredential(name) {
			in.secrecy = credential
		}
	case namesCredential(field) && !systemFields.Has(field):
		in.secrecy = credential
	case at.secrecy == private:
		if field == "name" && (fields["value"] != nil || fields["valueFrom"] != nil || len(fields) == 1) {
			in.secrecy = freeText
		}
	case at.secrecy == credential:
		if referenceWords.Has(last) && !isMap {
			in.secrecy = freeText
		} else if !isMap && namesLoginSetting(at.field+" "+field) {
			in.secrecy = private
		}
	case copies.MatchString(field) && at.field == "annotations", valueLists.MatchString(field) && !labelMaps.MatchString(at.field):
		in.secrecy = private
	}
	return in
}

// secretData stands for a Secret's data or stringData in a place. No real field has that name.
const secretData = "Secret data"

func isSecret(fields map[string]any) bool { return fields["kind"] == "Secret" }

func entryName(fields map[string]any) string {
	for _, field := range []string{"name", "key", "Name", "Key", "parameter", "property", "option", "variable"} {
		if name, ok := fields[field].(string); ok {
			return name
		}
	}
	return ""
}

// isReference reports whether the field "key" among fields names an entry or a label, and is no key in the other sense.
func isReference(parent string, fields map[string]any) bool {
	key, _ := fields["key"].(string)
	ofLabelOrFile := fields["operator"] != nil || fields["effect"] != nil || fields["path"] != nil || fields["value"] != nil
	ofSecret := lastWord(parent) == "ref" || lastWord(parent) == "secret" && fields["name"] != nil
	return (ofLabelOrFile || ofSecret) && !looksRandom(key)
}

func (w walker) text(at place, s string) string {
	if name, value, ok := strings.Cut(s, "="); ok && at.secrecy == private && valueLists.MatchString(at.field) && isVariable(name) {
		return name + "=" + w.text(at.enter("value", map[string]any{"name": name}), value)
	}
	switch {
	case s == "":
		return s
	case at.secrecy != freeText:
		return w.hide(at.field, s, at.secrecy)
	case isPlain(s) || at.holdsName(s):
		return s
	case (at.field == "message" || at.field == "reason") && (at.inStatus || at.parent == "conditions"):
		return longRun.ReplaceAllStringFunc(s, func(run string) string { return w.unless(!looksRandom(run), at.field, run) })
	case commandFields.MatchString(at.field):
		return w.forCommand().script(s, takesPasswordByLetter.MatchString(s))
	}
	return w.url(at.field, s)
}

func isPlain(s string) bool {
	return len(s) <= longestPlain && plainWords.MatchString(s) || len(s) <= 200 && plainShapes.MatchString(s)
}

// holdsName reports whether s is a name or a label, in a place for one.
func (at place) holdsName(s string) bool {
	last := lastWord(at.field)
	switch {
	case labelMaps.MatchString(at.parent), at.parent == "matchExpressions":
		return labelShape.MatchString(s)
	case !nameShape.MatchString(s) || at.parent == "annotations" && looksRandom(s):
		return false
	case nameFields.Has(last) || systemFields.Has(at.field):
		// Kubernetes' generated names look random too, but are in lower case.
		return s == strings.ToLower(s) || at.field == "kind" || madeOfWords(s)
	}
	return (wordFields.Has(last) || last == "path") && !looksRandom(s) && !strings.Contains(s, "=")
}

// url keeps the scheme and host of a URL, and its path if that is plain. It hides any other text.
func (w walker) url(name, s string) string {
	parts := urlShape.FindStringSubmatch(s)
	if parts == nil {
		return w.hide(name, s, freeText)
	}
	scheme, user, host, path, query := parts[1], parts[2], parts[3], parts[4], parts[5]
	if looksRandom(host) && !strings.Contains(host, ".svc") {
		return w.hide(name, s, freeText)
	}
	if user != "" {
		user = w.hide(name, user, credential) + "@"
	}
	if path != "" && !isPlain(path) {
		w.hide(name, s, freeText) // only the whole URL tells whether its path is a credential
		path = "/" + w.hide(name, path[1:], freeText)
	}
	if query != "" {
		query = query[:1] + w.hide(name, query[1:], freeText)
	}
	return scheme + user + host + path + query
}

// unless hides s as free text unless it is harmless.
func (w walker) unless(harmless bool, name, s string) string {
	if harmless {
		return s
	}
	return w.hide(name, s, freeText)
}
