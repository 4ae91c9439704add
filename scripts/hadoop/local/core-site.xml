<?xml version="1.0"?>
<!-- The defaults: local files. Hadoop wants this file to exist. -->
<configuration>
  <property><name>fs.defaultFS</name><value>file:///</value></property>
</configuration>
