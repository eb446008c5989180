package main

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"strings"
)

var versionName = regexp.MustCompile(`^v\d`)

// describe returns a line for each exported name, field and method of a package.
func describe(pkg *types.Package) []string {
	d := describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.TypeName:
			d.addType(object)
		case *types.Const:
			d.add("%s = %s", types.ObjectString(object, d.qualify), object.Val().ExactString())
		default:
			d.add("%s", types.ObjectString(object, d.qualify))
		}
	}
	return d.lines
}

type describer struct {
	pkg   *types.Package
	lines []string
}

func (d *describer) add(format string, args ...any) {
	d.lines = append(d.lines, d.pkg.Name()+": "+fmt.Sprintf(format, args...))
}

// qualify tells core/v1 from apps/v1.
func (d *describer) qualify(other *types.Package) string {
	if other == d.pkg {
		return ""
	}
	if parts := strings.Split(other.Path(), "/"); versionName.MatchString(other.Name()) {
		return strings.Join(parts[len(parts)-2:], "")
	}
	return other.Name()
}

func (d *describer) addType(object *types.TypeName) {
	name, t := object.Name(), object.Type()
	if object.IsAlias() {
		d.add("type %s = %s", name, types.TypeString(types.Unalias(t), d.qualify))
	}
	if structure, ok := t.Underlying().(*types.Struct); ok {
		d.add("type %s struct", name)
		d.addFields(name, structure)
	} else {
		d.add("type %s %s", name, types.TypeString(t.Underlying(), d.qualify))
	}
	onValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		method, receiver := selection.Obj(), name
		if onValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + name
		}
		if method.Exported() {
			d.add("method (%s) %s%s", receiver, method.Name(), strings.TrimPrefix(types.TypeString(method.Type(), d.qualify), "func"))
		}
	}
}

func (d *describer) addFields(owner string, structure *types.Struct) {
	for field := range structure.Fields() {
		if field.Exported() {
			d.add("field %s.%s %s", owner, field.Name(), types.TypeString(field.Type(), d.qualify))
		} else if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			d.addFields(owner, inner)
		}
	}
}
