// Package lex holds the Lex language, in the order that a program meets its parts:
// syntax, load, check, needs and gate before it runs; eval, value and std as it does.
// Its own tests are about all of them together.
package lex
