package text

// This file takes the values to mask out of objects, so that they are masked in text that quotes them.

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	settingShape     = regexp.MustCompile(`^(?:[A-Za-z_-]{1,12}|[\d.]{1,15}|[a-z]+-[a-z]+-\d)$`)
	oftenNamesSecret = regexp.MustCompile(`(?:^secret|Secret|-secret|^key|Key|[cC]redential)s?$`)
	neverNamesSecret = regexp.MustCompile(`(?i)(?:client|api|access|account|jwt|shared|master|encryption|signing|licen[cs]e)[-_]?(?:secret|key)$`)
	referenceShape   = regexp.MustCompile(`^(?:[a-z][a-z\d.-]*/)?[A-Za-z._][\w.-]*$`)
	// passwordShape has a sign that password rules ask for, and that names, hosts and files do not have.
	passwordShape = regexp.MustCompile(`^[^\s/$=]{4,}[\pL\d][!#$^*][^\s/]*$`)
	// tokenShape leaves out what has a dot or a colon, or begins with a slash: a message must still name hosts, images and files.
	tokenShape = regexp.MustCompile(`^[^\s./:][^\s.:]{6,}$`)
)

// ConcealSecret conceals the data and stringData of an unstructured Secret, whatever their types. It ignores other kinds.
// A value that is the Secret's own name or namespace, or a short setting such as a port or a user name, stays readable.
func ConcealSecret(object map[string]any) {
	if kind, _ := object["kind"].(string); kind != "Secret" && kind != "" {
		return
	}
	metadata, _ := object["metadata"].(map[string]any)
	for _, field := range []string{"data", "stringData"} {
		hide := func(key, value string, _ secrecy) string {
			plain := value
			if decoded, err := base64.StdEncoding.DecodeString(value); field == "data" && err == nil {
				plain = string(decoded)
			}
			isName := plain == metadata["name"] || plain == metadata["namespace"] || lastWord(key) == "namespace" && labelShape.MatchString(plain)
			isSetting := namesSetting(key) && settingShape.MatchString(plain)
			if !isName && !isSetting {
				Conceal(append(passwordOf(plain), plain, value)...)
			}
			if len(plain) <= largeValue {
				Conceal(settingsInside(plain, inCommand)...)
			}
			return value
		}
		walker{hide}.value(place{field: secretData, secrecy: credential}, object[field])
	}
}

// ConcealObject conceals the credentials in a typed or unstructured object, which a pod may print and an event may quote.
// They are the values that have a credential's name or form, and the env values and arguments that look random.
// Other values stay readable, and so does whatever [MaskObject] shows of the object. Nil is ignored.
func ConcealObject(object any) {
	fields, isMap := object.(map[string]any)
	if v := reflect.ValueOf(object); !isMap && v.Kind() == reflect.Pointer && !v.IsNil() {
		fields, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(object) // then there is nothing to learn
	}
	if _, typed := object.(*corev1.Secret); typed || isSecret(fields) {
		ConcealSecret(fields)
		return
	}
	Conceal(hiddenValues(fields, credentialsOf)...)
}

// credentialsOf returns those parts of a hidden value that are taken for credentials.
func credentialsOf(name, value string, why secrecy) []string {
	value = strings.Trim(value, `"'`)
	parts := credentialsInside(value)
	if !isCredential(name, value, why) {
		return parts
	}
	if why == credential {
		parts = append(parts, passwordOf(value)...)
	}
	return append(parts, value)
}

// isCredential reports whether a hidden value is taken for a credential as a whole, by its name or by its looks.
func isCredential(name, value string, why secrecy) bool {
	mayBeToken := why >= private || why == inCommand && !madeOfWords(value)
	isToken := mayBeToken && tokenShape.MatchString(value) && looksRandom(value)
	isPassword := why >= inCommand && passwordShape.MatchString(value)
	return (isToken || isPassword) && !namesSetting(name) || why == credential && !isLikelyReference(name, value)
}

// isLikelyReference reports whether a value under a credential's name is likely a file, a variable or the name of a Secret
// or of its key. A message that it was not found must be able to name it.
func isLikelyReference(name, value string) bool {
	isFile := strings.HasPrefix(value, "/") && isPlain(value)
	isName := oftenNamesSecret.MatchString(name) && !neverNamesSecret.MatchString(name) && referenceShape.MatchString(value)
	return isFile || isName && !looksRandom(value) || strings.HasPrefix(value, "$")
}

// hiddenValues returns what pick takes from the values that MaskObject hides, but none that it shows in another place.
func hiddenValues(object map[string]any, pick func(name, value string, why secrecy) []string) []string {
	picked := sets.New[string]()
	masked := walker{func(name, value string, why secrecy) string {
		picked.Insert(pick(name, value, why)...)
		return Masked
	}}.object(object)
	delete(masked, "status") // it may quote the very values
	shown, _ := json.Marshal(masked)
	for whole := range strings.SplitSeq(string(shown), `"`) {
		picked.Delete(whole)
		picked.Delete(strings.FieldsFunc(whole, func(r rune) bool { return r == ':' || r == '/' })...)
	}
	return picked.UnsortedList()
}

// MaskValuesOf masks, in one message about object, the values that [MaskPrivate] masks in the object itself.
func MaskValuesOf(message string, object map[string]any) string {
	if Unmasked() {
		return message
	}
	var set valueSet
	for _, value := range hiddenValues(object, privateValuesOf) {
		set.add(value)
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && isSecret(object) {
			value = string(decoded)
			set.add(value)
		}
		if len(value) < shortestValue {
			set.store(strconv.Quote(value), exactly)
		}
	}
	return Mask(replace(message, merge(set.find(message))))
}

func privateValuesOf(name, value string, why secrecy) []string {
	if why < private {
		return credentialsOf(name, value, why)
	}
	return []string{value}
}

// MaskPrivate returns a copy of an unstructured object without its env values, last-applied annotation, Secret data and
// credentials. Unlike [MaskObject] it keeps other text, for a message about a field that the user has asked about.
func MaskPrivate(object map[string]any) map[string]any {
	return walker{func(_, value string, why secrecy) string {
		if why < private || Unmasked() {
			return value // the gate masks what is known to be a credential in it
		}
		return Masked
	}}.object(object)
}
