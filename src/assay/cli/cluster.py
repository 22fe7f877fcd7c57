"""The executor behind `--scheduler`."""

from concurrent.futures import Executor, Future
from typing import Any

import assay


class ClusterExecutor(Executor):
    """Connects to Dask on first use, inside the run, so that the reports record a failure to connect."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None

    def submit(self, function: Any, /, *args: Any, **options: Any) -> Future[Any]:
        if self._client is None:
            try:
                from distributed import Client
            except ImportError:
                fix = "install Assay with its `dask` extra"
                raise assay.AssayError.of("E_PROVIDER_SETUP", "--scheduler needs Dask", fix=fix) from None
            self._client = Client(self._address)  # type: ignore[no-untyped-call]
        return self._client.get_executor().submit(function, *args, **options)  # type: ignore[no-any-return]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._client is not None:
            self._client.close()
