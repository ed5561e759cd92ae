"""How each kind of project is built and tested. A new kind is one module, listed in `detect`."""
