"""The exports of tracing platforms. Each maps its records onto spans."""

FORMATS: dict[str, str] = {
    "langfuse": "platforms.langfuse:LangfuseFormat",
    "langsmith": "platforms.langsmith:LangSmithFormat",
    "mlflow": "platforms.mlflow:MlflowFormat",
    "openai-traces": "platforms.openai_traces:OpenAiTracesFormat",
}
