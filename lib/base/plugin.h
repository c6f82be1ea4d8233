/* Our own plug-ins, which keep large libraries out of the programs that do not need them. */
#ifndef PS_BASE_PLUGIN_H
#define PS_BASE_PLUGIN_H

/* Load one for good, and return the symbol; or NULL, with the reason in dlerror(). */
void *ps_plugin_symbol(const char *file, const char *symbol);

#endif
