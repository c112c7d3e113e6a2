// Package models has a type for a row of each table.
package models
