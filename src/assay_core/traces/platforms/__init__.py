"""The exports of tracing platforms. Each maps its records onto spans."""

FORMATS: dict[str, str] = {
    "langfuse": "platforms.formats:LangfuseFormat",
    "langsmith": "platforms.formats:LangSmithFormat",
    "mlflow": "platforms.formats:MlflowFormat",
    "openai-traces": "platforms.formats:OpenAiTracesFormat",
}
