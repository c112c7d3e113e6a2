package app

func (a *App) wireFHIR() {}
