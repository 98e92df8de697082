"""The interactive replay debugger."""
