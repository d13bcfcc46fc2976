"""The pieces of path that a cloud puts around any maker's model."""

VERSION = r"(?:^|/v\d\w*|/openai)"
AZURE_DEPLOYMENT = r"(?:/deployments/(?P<model>[^/]+))?"
GOOGLE_MODEL = r"/(?:models|tunedModels|endpoints)/(?P<model>[^/:]+):"
GOOGLE_RAW_PREDICT = r"(?:rawPredict|(?P<stream>streamRawPredict))"
BEDROCK_INVOKE = r"invoke(?P<stream>-with-response-stream)?"
