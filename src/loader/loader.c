/* Opens and closes what a run's programs share. */
#include "loader/loader.h"

#include "loader/features.h"
#include "types/btf_peek.h"

struct sonde_error *loader_open(struct loader *loader)
{
	TRY(btf_peek_open(&loader->btf));
	return kernel_age_check(loader);
}

void loader_close(struct loader *loader)
{
	if (loader->btf)
		btf_peek_close(loader->btf);
	closer_flush(&loader->closer);
	vector_free(&loader->bindings);
}
