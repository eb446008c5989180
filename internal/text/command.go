package text

// This file is the allow-list for command lines: it keeps the program and the names of flags.

import (
	"regexp"
	"slices"
	"strings"
)

var (
	commandFields = regexp.MustCompile(`(?:^(?:commands?|cmd|args|arguments|flags)|Command|Cmd|Args|Arguments|Flags)$`)

	programShape  = regexp.MustCompile(`^[\w./-]{1,100}$`)
	flagShape     = regexp.MustCompile(`^--?[A-Za-z][\w.-]{0,60}$`)
	variableShape = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,60}$`)
	// shellFlag comes before a script, as in sh -ec.
	shellFlag = regexp.MustCompile(`^-[a-z]{0,4}c$`)
	shellWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s;|&])+`)
	masks     = regexp.MustCompile(`\(masked\)(?:\s+\(masked\))+`)

	// passwordLetter is a flag that some programs take a password by, with or without a space. For others it is a port.
	passwordLetter        = regexp.MustCompile(`^-[apPuw]`)
	takesPasswordByLetter = regexp.MustCompile(`mysql|maria|redis|valkey|mongo|sshpass|sqlcmd|cqlsh|etcdctl|influx|mosquitto|ldap|curl|login`)
)

func isVariable(name string) bool { return variableShape.MatchString(name) && madeOfWords(name) }
func isProgram(word string) bool  { return programShape.MatchString(word) && madeOfWords(word) }

// forCommand returns a walker that hides free text as a part of a command line.
func (w walker) forCommand() walker {
	return walker{func(name, value string, why secrecy) string { return w.hide(name, value, max(why, inCommand)) }}
}

func (w walker) command(at place, words []any) []any {
	byLetter := slices.ContainsFunc(words, func(word any) bool {
		s, _ := word.(string)
		return takesPasswordByLetter.MatchString(s)
	})
	startsWithProgram := lastWord(at.field) == "command" || lastWord(at.field) == "cmd"
	copied := make([]any, len(words))
	previous := ""
	for i, item := range words {
		word, isText := item.(string)
		switch {
		case !isText:
			copied[i] = w.value(afterWord(previous, byLetter), item)
		case i == 0 && startsWithProgram && isProgram(word):
			copied[i] = word
		case shellFlag.MatchString(previous) || i == 0 && !strings.HasPrefix(word, "-") && strings.ContainsAny(word, " \n"):
			copied[i] = w.script(word, byLetter)
		default:
			copied[i] = w.argument(previous, word, byLetter, true)
		}
		previous = word
	}
	return copied
}

// script keeps only the first program and the names of flags: in a script, a plain word may be part of any text.
func (w walker) script(script string, byLetter bool) string {
	previous := ""
	script = shellWord.ReplaceAllStringFunc(script, func(word string) string {
		shown := word
		if previous != "" || !isProgram(word) {
			shown = w.argument(previous, word, byLetter, false)
		}
		previous = word
		return shown
	})
	return masks.ReplaceAllString(script, Masked)
}

// argument returns what to show of one word. byLetter is set if the program takes a password after a one-letter flag.
func (w walker) argument(previous, word string, byLetter, keepPlain bool) string {
	value := func(at place, s string) string {
		mayBePassword := len(at.field) == 2 && passwordLetter.MatchString(at.field) && !plainShapes.MatchString(s)
		if s == "" || keepPlain && !mayBePassword {
			return w.text(at, s)
		}
		return w.hide(at.field, s, at.secrecy)
	}
	at := afterWord(previous, byLetter)
	name, rest, hasValue := strings.Cut(word, "=")
	isFlag := flagShape.MatchString(name) && madeOfWords(name)
	switch {
	case at.secrecy == credential && (!isFlag || !strings.HasPrefix(word, "--")):
		return value(at, word)
	case len(word) > 2 && strings.HasPrefix(word, "-p") && (byLetter || !isFlag):
		return "-p" + w.hide("-p", word[2:], credential)
	case hasValue && (isFlag || isVariable(name) && strings.Trim(rest, "=") != ""):
		return name + "=" + value(afterWord(name, byLetter), rest)
	case isFlag || word == "--" || word == "-":
		return word
	}
	return value(at, word)
}

// afterWord returns the place of a value that follows a flag, or a word such as AUTH.
func afterWord(word string, byLetter bool) place {
	if !flagShape.MatchString(word) && !variableShape.MatchString(word) {
		return place{}
	}
	isLogin := byLetter && (len(word) == 2 && passwordLetter.MatchString(word) || word == "--user")
	if isLogin || namesCredential(word) {
		return place{field: word, secrecy: credential}
	}
	if commandFields.MatchString(word) {
		return place{}
	}
	return place{field: word}
}
